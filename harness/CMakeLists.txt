# Tensors and what they should hold, which needs no Halide.
tilewright_library(reference
    SOURCES baseline.cpp random_problem.cpp reference.cpp storage.cpp tensor.cpp tensor_file.cpp
    USES tilewright_tiling)

tilewright_library(loader SOURCES kernel_functions.cpp USES tilewright_problem ${CMAKE_DL_LIBS})
set_target_properties(tilewright_loader PROPERTIES POSITION_INDEPENDENT_CODE ON)

tilewright_embed(tilewright emulation_files NAMES driver.c PATHS "${CMAKE_CURRENT_SOURCE_DIR}/driver.c")
tilewright_library(harness
    SOURCES arena.cpp check.cpp emulation.cpp emulation_files.cpp guarded_memory.cpp loaded_kernel.cpp peak.cpp
            timing.cpp tuner.cpp
    USES tilewright_reference tilewright_loader tilewright_compiler Threads::Threads)

# It ships as text, and is built here so that it meets our warnings and linters.
add_library(tilewright_driver OBJECT driver.c)
target_compile_definitions(tilewright_driver PRIVATE _GNU_SOURCE)
tilewright_target_defaults(tilewright_driver)

tilewright_optimise(check.cpp loaded_kernel.cpp reference.cpp storage.cpp tensor.cpp)
# The peak is that of fused multiply-adds, in every kind of build.
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
