# cmake -B build -DCMAKE_PREFIX_PATH="<Tilewright's prefix>;<Halide's prefix>"
cmake_minimum_required(VERSION 3.28)
project(HalideExample LANGUAGES C CXX)

find_package(Halide REQUIRED COMPONENTS Halide)
find_package(Tilewright REQUIRED)

# 1. One of Tilewright's generators, used like any other.
add_halide_library(back FROM Tilewright::generators GENERATOR conv_grad_input
                   PARAMS input=1x64x56x56 weight=64x64x3x3 stride=2 schedule=ascend)

# 2. A generator of our own, with a definition in the middle of it.
add_halide_generator(edges_generator SOURCES edges_generator.cpp LINK_LIBRARIES Tilewright::definitions)
add_halide_library(edges FROM edges_generator USE_RUNTIME back.runtime)

# 3. A tuned kernel, which that pipeline calls through define_extern.
tilewright_add_kernels(mix PROBLEM "conv input=1x8x48x64 weight=1x8x3x3 padding=1 math=strict")

add_executable(example main.cpp mix_stage.cpp)
target_link_libraries(example PRIVATE back edges mix)

enable_testing()
add_test(NAME example COMMAND example)
