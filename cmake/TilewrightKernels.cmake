# Appends `flag` and a file's absolute path to the caller's `arguments`, and the path to its `inputs`.
function(_tilewright_add_file caller flag file)
    get_filename_component(path "${file}" ABSOLUTE)
    if(path MATCHES "[$;\n]")
        message(FATAL_ERROR "${caller}: a build rule cannot hold the path '${path}'; rename the file")
    endif()
    set(arguments ${arguments} ${flag} "${path}" PARENT_SCOPE)
    set(inputs ${inputs} "${path}" PARENT_SCOPE)
endfunction()

# Writes a file only if its text changes, so that configuring again builds nothing again.
function(_tilewright_write file text)
    file(WRITE "${file}.new" "${text}\n")
    file(COPY_FILE "${file}.new" "${file}" ONLY_IF_DIFFERENT)
endfunction()

# Writes the start of the command with which the project compiles `language`, for the tool's --cc.
function(_tilewright_write_compiler file language)
    set(prefix CMAKE_${language})
    separate_arguments(words UNIX_COMMAND "${${prefix}_COMPILER_ARG1}")
    list(PREPEND words "${${prefix}_COMPILER}")
    foreach(setting IN ITEMS TARGET EXTERNAL_TOOLCHAIN)
        if(${prefix}_COMPILER_${setting} AND ${prefix}_COMPILE_OPTIONS_${setting})
            list(APPEND words "${${prefix}_COMPILE_OPTIONS_${setting}}${${prefix}_COMPILER_${setting}}")
        endif()
    endforeach()
    if(CMAKE_SYSROOT_COMPILE)
        list(APPEND words "--sysroot=${CMAKE_SYSROOT_COMPILE}")
    elseif(CMAKE_SYSROOT)
        list(APPEND words "--sysroot=${CMAKE_SYSROOT}")
    endif()
    foreach(folder IN LISTS ${prefix}_STANDARD_INCLUDE_DIRECTORIES)
        list(APPEND words -isystem "${folder}")
    endforeach()
    separate_arguments(linker UNIX_COMMAND "${CMAKE_EXE_LINKER_FLAGS}")
    list(FILTER linker INCLUDE REGEX "^(-fuse-ld|--ld-path)=")

    # The tool splits the text as a shell would, and the project's flags are written for a shell already.
    set(text "")
    foreach(word IN LISTS words linker)
        string(REPLACE "'" "'\\''" word "${word}")
        string(APPEND text "'${word}' ")
    endforeach()
    _tilewright_write("${file}" "${text}${${prefix}_FLAGS}")
endfunction()

# What the two functions below share. It reads their `arg_` variables, `caller`, `folder`, `arguments`, `inputs`,
# `list_file` and `weights_file`.
function(_tilewright_add_library target)
    if(NOT target MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
        message(FATAL_ERROR "${caller}: the target names the kernels, so it must be a C identifier")
    endif()
    if(DEFINED arg_TUNING)
        _tilewright_add_file("${caller}" --tuning "${arg_TUNING}")
    endif()
    if(arg_COLD_WEIGHTS)
        list(APPEND arguments --cold-weights)
    endif()
    if(arg_SCHEDULE MATCHES "[./]")
        _tilewright_add_file("${caller}" --schedule "${arg_SCHEDULE}")
        unset(arg_SCHEDULE)
    elseif(DEFINED arg_SCHEDULE)
        list(APPEND arguments --schedule ${arg_SCHEDULE})
    endif()
    if(NOT "${arg_SCHEDULE};${arg_CPU};${arg_EMIT}" MATCHES "^[-A-Za-z0-9_,;]*$")
        message(FATAL_ERROR "${caller}: SCHEDULE, CPU and EMIT take plain words")
    endif()

    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(SORT languages)
    list(GET languages 0 language)
    _tilewright_write_compiler("${folder}/compiler.txt" ${language})
    set(compiler "--cc=@${folder}/compiler.txt")
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
        set(usual_cpu aarch64)
        set(foreign_cpus "^(portable|x86)")
    else()
        set(usual_cpu portable)
        set(foreign_cpus "^aarch64")
    endif()
    if(CMAKE_CROSSCOMPILING AND NOT DEFINED arg_CPU)
        set(arg_CPU ${usual_cpu})
    elseif(NOT CMAKE_CROSSCOMPILING AND "${arg_CPU}" MATCHES "${foreign_cpus}")
        # The project's compiler cannot serve, so the tool finds a cross compiler.
        set(compiler "")
    endif()
    if(DEFINED arg_CPU)
        list(APPEND arguments --target ${arg_CPU})
    endif()
    list(APPEND arg_EMIT obj)
    list(JOIN arg_EMIT "," emit)

    # Makefiles have no rule for a byproduct, so all that a project may use is an output.
    set(object "${folder}/${target}.o")
    set(header "${folder}/${target}.h")
    add_custom_command(
        OUTPUT "${object}" "${header}" ${weights_file}
        BYPRODUCTS "${folder}/lib${target}.a"
        COMMAND Tilewright::tilewright build ${arguments} ${compiler} --name ${target} --output "${folder}"
                --emit ${emit} --quiet
        DEPENDS Tilewright::tilewright ${inputs} "${folder}/compiler.txt"
        COMMENT "Generating ${target}"
        VERBATIM)

    # The tests load native kernels into the tool itself, which flags such as a sanitizer's would prevent.
    if(CMAKE_CROSSCOMPILING)
        list(APPEND arguments "${compiler}")
    endif()

    if(arg_SHARED)
        add_library(${target} SHARED "${object}" "${header}")
    else()
        add_library(${target} STATIC "${object}" "${header}")
    endif()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language} PUBLIC_HEADER "${header}"
        TILEWRIGHT_ARGUMENTS "${arguments}" TILEWRIGHT_LIST "${list_file}")
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
    target_link_libraries(${target} PRIVATE pthread m)
endfunction()

# tilewright_add_kernels(TARGET (LIST file | PROBLEM "text") [SHARED] [SCHEDULE name] [TUNING file] [CPU name]
#                        [COLD_WEIGHTS] [EMIT stmt asm])
#
# Adds the library TARGET, with the header TARGET.h, generated at build time. See docs/cmake.md.
function(tilewright_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;COLD_WEIGHTS" "LIST;PROBLEM;SCHEDULE;TUNING;CPU" "EMIT")
    set(caller "tilewright_add_kernels(${target})")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${caller}: unexpected '${arg_UNPARSED_ARGUMENTS}'; a PROBLEM goes in quotes")
    endif()
    if((DEFINED arg_LIST AND DEFINED arg_PROBLEM) OR NOT (DEFINED arg_LIST OR DEFINED arg_PROBLEM))
        message(FATAL_ERROR "${caller}: give either LIST file or PROBLEM \"text\"")
    endif()
    # A build rule is a shell command, in which CMake leaves $(...) unquoted. So the user's text goes through a
    # file, and the rest is checked.
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.tilewright")
    set(arguments --cache "${folder}/cache")
    set(inputs "")
    if(DEFINED arg_LIST)
        _tilewright_add_file("${caller}" --list "${arg_LIST}")
        set(list_file "${inputs}")
    else()
        set(list_file "")
        _tilewright_write("${folder}/problem.txt" "${arg_PROBLEM}")
        _tilewright_add_file("${caller}" --problem-file "${folder}/problem.txt")
    endif()
    set(weights_file "")
    _tilewright_add_library(${target})
endfunction()

# tilewright_add_network(TARGET MODEL file [INPUT name=shape...] [CONSTANT name=value...] [FROM tensor...]
#                        [TO tensor...] [DTYPE type] [MATH math] [SHARED] [SCHEDULE name] [TUNING file] [CPU name]
#                        [EMIT stmt asm])
#
# Adds the library TARGET, with the header TARGET.h, for a whole model. Its property TILEWRIGHT_WEIGHTS is the path
# of TARGET.safetensors. See docs/networks.md.
function(tilewright_add_network target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "MODEL;DTYPE;MATH;SCHEDULE;TUNING;CPU" "INPUT;CONSTANT;FROM;TO;EMIT")
    set(caller "tilewright_add_network(${target})")
    if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_MODEL)
        message(FATAL_ERROR "${caller}: give MODEL file, and only the arguments of docs/networks.md")
    endif()
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.tilewright")
    set(arguments --cache "${folder}/cache")
    set(inputs "")
    set(list_file "")
    set(weights_file "${folder}/${target}.safetensors")
    _tilewright_add_file("${caller}" --model "${arg_MODEL}")

    # Weights that lie beside the model under their usual names are inputs too.
    get_filename_component(model_folder "${inputs}" DIRECTORY)
    get_filename_component(model_stem "${inputs}" NAME_WLE)
    foreach(weights IN ITEMS "${inputs}.data" "${inputs}_data" "${model_folder}/${model_stem}.weights.safetensors")
        if(EXISTS "${weights}")
            list(APPEND inputs "${weights}")
        endif()
    endforeach()

    foreach(key IN ITEMS INPUT CONSTANT FROM TO DTYPE MATH)
        string(TOLOWER ${key} flag)
        foreach(value IN LISTS arg_${key})
            if(NOT value MATCHES "^[-+,A-Za-z0-9_./:=?]+$")
                message(FATAL_ERROR "${caller}: ${key} takes letters, digits and _ . / : = ? , + - but not '${value}'")
            endif()
            list(APPEND arguments "--${flag}=${value}")
        endforeach()
    endforeach()
    _tilewright_add_library(${target})
    set_target_properties(${target} PROPERTIES TILEWRIGHT_WEIGHTS "${weights_file}")
endfunction()

# tilewright_add_kernel_tests(TARGET [BASELINE file])
#
# Adds a CTest test for each kernel of a target that tilewright_add_kernels made. They check the very objects that
# are in it, which its cache holds. A network gets one test.
function(tilewright_add_kernel_tests target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASELINE" "")
    set(caller "tilewright_add_kernel_tests(${target})")
    if(TARGET ${target})
        get_target_property(arguments ${target} TILEWRIGHT_ARGUMENTS)
    endif()
    if(NOT TARGET ${target} OR NOT arguments OR DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${caller}: takes a target of tilewright_add_kernels or tilewright_add_network, and perhaps BASELINE file")
    endif()
    if(DEFINED arg_BASELINE)
        _tilewright_add_file("${caller}" --against "${arg_BASELINE}")
    endif()
    if(CMAKE_CROSSCOMPILING_EMULATOR)
        list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
        list(APPEND arguments --emulator "${emulator}")
    endif()

    # By its path, or CTest would run the tool itself under the emulator.
    set(tool "$<TARGET_FILE:Tilewright::tilewright>")

    # A list that the build writes cannot be read yet, so it gets one test.
    get_target_property(list_file ${target} TILEWRIGHT_LIST)
    if(NOT list_file OR NOT EXISTS "${list_file}")
        add_test(NAME ${target} COMMAND "${tool}" check ${arguments})
        return()
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list_file}")
    file(READ "${list_file}" text)
    string(REGEX REPLACE "#[^\r\n]*" "" text "\n${text}")
    string(REGEX MATCHALL "[\r\n][^A-Za-z0-9_:=]*[A-Za-z0-9_]+[ \t]*:" starts "${text}")
    string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${starts}")
    foreach(name IN LISTS names)
        add_test(NAME ${target}.${name} COMMAND "${tool}" check ${arguments} --only ${name})
    endforeach()
endfunction()
