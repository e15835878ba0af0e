# Tensors and what they should hold, which needs no Halide.
tilewright_library(reference
    SOURCES baseline.cpp random_problem.cpp reference.cpp storage.cpp tensor.cpp tensor_file.cpp
    USES tilewright_tiling_io)

tilewright_embed(tilewright emulation_files NAMES driver.c PATHS "${CMAKE_CURRENT_SOURCE_DIR}/driver.c")
tilewright_library(check
    SOURCES check.cpp emulation.cpp emulation_files.cpp guarded_memory.cpp loaded_kernel.cpp
    USES tilewright_reference tilewright_loader tilewright_compiler Threads::Threads)
tilewright_optimise(check.cpp loaded_kernel.cpp reference.cpp storage.cpp tensor.cpp)

# It ships as text, and is built here so that it meets our warnings and linters.
add_library(tilewright_driver OBJECT driver.c)
target_compile_definitions(tilewright_driver PRIVATE _GNU_SOURCE)
tilewright_target_defaults(tilewright_driver)
