# Against an installed Tilewright:   cmake -B build -DCMAKE_PREFIX_PATH=<its prefix>
# Or with a checkout as a part:      cmake -B build -DTILEWRIGHT_SOURCE=<the checkout>
cmake_minimum_required(VERSION 3.21)
project(Example LANGUAGES C)

if(TILEWRIGHT_SOURCE)
    add_subdirectory("${TILEWRIGHT_SOURCE}" tilewright EXCLUDE_FROM_ALL)
else()
    find_package(Tilewright REQUIRED)
endif()

tilewright_add_kernels(border PROBLEM "pad input=1x1x8x8 padding=1,1 mode=replicate")
tilewright_add_kernels(filters LIST filters.txt COLD_WEIGHTS)

add_executable(example main.c)
target_link_libraries(example PRIVATE border filters)

find_package(OpenMP)
if(OpenMP_C_FOUND)
    target_link_libraries(example PRIVATE OpenMP::OpenMP_C)
endif()

enable_testing()
add_test(NAME example COMMAND example)
tilewright_add_kernel_tests(border)
tilewright_add_kernel_tests(filters)
