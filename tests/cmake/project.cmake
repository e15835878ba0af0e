# What the tests of this folder share. Each takes SOURCE, TOOL, and a folder WORK in which it writes a project.
cmake_minimum_required(VERSION 3.28)
include("${CMAKE_CURRENT_LIST_DIR}/commands.cmake")
file(REMOVE_RECURSE "${WORK}")

macro(skip_without)
    foreach(program IN ITEMS ${ARGN})
        find_program(path_of_${program} ${program})
        if(NOT path_of_${program})
            message("skipped: needs ${program}")
            return()
        endif()
    endforeach()
endmacro()

# A program that calls one tiny kernel.
function(write_project language)
    string(REPLACE "CXX" "cpp" extension ${language})
    string(TOLOWER ${extension} extension)
    file(WRITE "${WORK}/main.${extension}" [[
#include "border.h"
int main(void) {
    const float input[2] = {1, 2};
    float output[4];
    return border(input, output, NULL) != TW_OK || output[0] != 1 || output[3] != 2;
}
]])
    file(CONFIGURE OUTPUT "${WORK}/CMakeLists.txt" @ONLY CONTENT [[
cmake_minimum_required(VERSION 3.21)
project(User LANGUAGES @language@)
add_executable(Tilewright::tilewright IMPORTED)
set_target_properties(Tilewright::tilewright PROPERTIES IMPORTED_LOCATION "@TOOL@")
include("@SOURCE@/cmake/TilewrightKernels.cmake")
tilewright_add_kernels(border PROBLEM "pad input=2 padding=1 mode=replicate")
add_executable(program main.@extension@)
target_link_libraries(program PRIVATE border)
install(TARGETS border)
enable_testing()
add_test(NAME program COMMAND program)
tilewright_add_kernel_tests(border)
]])
endfunction()
