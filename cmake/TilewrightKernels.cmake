# tilewright_add_kernels(TARGET (LIST file | PROBLEM "text") [SHARED] [SCHEDULE name] [EMIT stmt asm])
#
# Adds the library TARGET, with the header TARGET.h, generated at build time. See docs/cmake.md.
function(tilewright_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "LIST;PROBLEM;SCHEDULE" "EMIT")
    set(caller "tilewright_add_kernels(${target})")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${caller}: unexpected '${arg_UNPARSED_ARGUMENTS}'; a PROBLEM goes in quotes")
    endif()
    if((DEFINED arg_LIST AND DEFINED arg_PROBLEM) OR NOT (DEFINED arg_LIST OR DEFINED arg_PROBLEM))
        message(FATAL_ERROR "${caller}: give either LIST file or PROBLEM \"text\"")
    endif()
    if(NOT target MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
        message(FATAL_ERROR "${caller}: the target names the kernels, so it must be a C identifier")
    endif()

    # A build rule is a shell command, in which CMake leaves $(...) unquoted. So the user's text goes through a
    # file, and the rest is checked.
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.tilewright")
    if(DEFINED arg_LIST)
        get_filename_component(list_file "${arg_LIST}" ABSOLUTE)
        if(list_file MATCHES "[$;\n]")
            message(FATAL_ERROR "${caller}: a build rule cannot hold the path '${list_file}'; rename the file")
        endif()
        set(input "${list_file}")
        set(arguments --list "${list_file}")
    else()
        set(input "${folder}/problem.txt")
        set(arguments --problem-file "${input}")
        file(WRITE "${input}.new" "${arg_PROBLEM}\n")
        file(COPY_FILE "${input}.new" "${input}" ONLY_IF_DIFFERENT)
    endif()
    if(NOT "${arg_SCHEDULE};${arg_EMIT}" MATCHES "^[A-Za-z0-9_,;]*$")
        message(FATAL_ERROR "${caller}: SCHEDULE and EMIT take plain words")
    endif()
    if(DEFINED arg_SCHEDULE)
        list(APPEND arguments --schedule ${arg_SCHEDULE})
    endif()
    list(APPEND arg_EMIT obj)
    list(JOIN arg_EMIT "," emit)

    # The header keeps its date while its text is the same, so it is a byproduct and not an output.
    set(object "${folder}/${target}.o")
    set(header "${folder}/${target}.h")
    add_custom_command(
        OUTPUT "${object}"
        BYPRODUCTS "${header}" "${folder}/lib${target}.a"
        COMMAND Tilewright::tilewright build ${arguments} --name ${target} --output "${folder}" --emit ${emit}
                --incremental "${folder}/lowered" --quiet
        DEPENDS Tilewright::tilewright "${input}"
        COMMENT "Generating the kernels of ${target}"
        VERBATIM)

    if(arg_SHARED)
        add_library(${target} SHARED "${object}")
    else()
        add_library(${target} STATIC "${object}")
    endif()
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(SORT languages)
    list(GET languages 0 language)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language} PUBLIC_HEADER "${header}")
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
    target_link_libraries(${target} PRIVATE pthread m ${CMAKE_DL_LIBS})
endfunction()
