# The settings of every target of ours.
function(tilewright_target_defaults target)
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
    target_compile_features(${target} PUBLIC cxx_std_20 c_std_11)
    # Speed is the generated code's concern, and more optimisation than this only doubles the time of a build.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<CONFIG:Release>:-Og>)
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TILEWRIGHT_WARNINGS_AS_ERRORS})
    # Most of a source's time goes on the headers that it shares with its neighbours.
    if(NOT DEFINED CMAKE_UNITY_BUILD)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
    endif()
endfunction()

# For the few sources that do take time: those that go through every element of a tensor, or every candidate plan.
function(tilewright_optimise)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endfunction()

# tilewright_library(NAME SOURCES file... [USES target...]) makes tilewright_NAME.
function(tilewright_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_library(tilewright_${name} STATIC ${arg_SOURCES})
    target_link_libraries(tilewright_${name} PUBLIC ${arg_USES})
    tilewright_target_defaults(tilewright_${name})
endfunction()

# Halide.h takes seconds to parse, so it is precompiled once. The code that includes it only builds expressions,
# and is not worth optimising.
function(tilewright_uses_halide target)
    target_link_libraries(${target} PRIVATE Halide::Halide)
    target_compile_options(${target} PRIVATE -O0)
    # The definitions go into a shared library, and those who share a precompiled header must share its flags.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    if(target STREQUAL tilewright_generators)
        target_precompile_headers(${target} PRIVATE <Halide.h>)
    else()
        target_precompile_headers(${target} REUSE_FROM tilewright_generators)
    endif()
endfunction()

# Generates FUNCTION.cpp, in which SPACE::FUNCTION() returns the files at PATHS, as EmbeddedFiles called NAMES.
function(tilewright_embed space function)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "NAMES;PATHS")
    add_custom_command(
        OUTPUT ${function}.cpp
        COMMAND "${CMAKE_COMMAND}" -DOUTPUT=${function}.cpp -DSPACE=${space} -DFUNCTION=${function}
                "-DNAMES=${arg_NAMES}" "-DPATHS=${arg_PATHS}" -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
        DEPENDS ${arg_PATHS} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
        VERBATIM)
    set_source_files_properties(${function}.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
