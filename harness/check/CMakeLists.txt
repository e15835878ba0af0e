# Tensors and what they should hold, which needs no Halide.
tilewright_library(reference
    SOURCES baseline.cpp bounds.cpp fills.cpp memory_need.cpp npy.cpp random_problem.cpp reference.cpp
            reference_axes.cpp storage.cpp tensor.cpp tensor_file.cpp windows.cpp
            estimate.cpp fused_input.cpp quantised_fills.cpp rounded_reading.cpp
            ops/attention.cpp ops/convolution.cpp ops/elementwise.cpp ops/pad.cpp ops/pool.cpp ops/reduce.cpp ops/streaming.cpp
            ops/indexing.cpp ops/selection.cpp ops/series.cpp
            ops/interpolation.cpp ops/recurrent.cpp
    USES tilewright_tiling_io)

tilewright_embed(tilewright emulation_files NAMES driver.c driver.mjs
    PATHS "${CMAKE_CURRENT_SOURCE_DIR}/driver.c" "${CMAKE_CURRENT_SOURCE_DIR}/driver.mjs")
tilewright_library(check
    SOURCES check.cpp compare.cpp conversation.cpp emulation.cpp emulation_files.cpp guarded_memory.cpp loaded_kernel.cpp
            exact_convolution.cpp network_call.cpp network_check.cpp network_reference.cpp network_stream.cpp
    USES tilewright_reference tilewright_loader tilewright_compiler Threads::Threads)
tilewright_optimise(
    bounds.cpp check.cpp compare.cpp fills.cpp guarded_memory.cpp loaded_kernel.cpp reference.cpp storage.cpp
    tensor.cpp tensor_file.cpp windows.cpp estimate.cpp fused_input.cpp network_reference.cpp
    ops/attention.cpp ops/interpolation.cpp ops/recurrent.cpp
    ops/elementwise.cpp ops/pool.cpp ops/reduce.cpp ops/streaming.cpp)
# Only this level vectorises a loop whose length is not known.
set_source_files_properties(exact_convolution.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# It ships as text, and is built here so that it meets our warnings and linters.
add_library(tilewright_driver OBJECT driver.c)
target_compile_definitions(tilewright_driver PRIVATE _GNU_SOURCE)
tilewright_target_defaults(tilewright_driver)
