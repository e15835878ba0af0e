set(runtime_files call.c call.h cpus.c cpus.h errors.c pool.c pool.h scratch.c scratch.h types.h)
list(TRANSFORM runtime_files PREPEND runtime/)
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)
tilewright_embed(tilewright runtime_files
    NAMES HalideRuntime.h ${runtime_files}
    PATHS "${halide_headers}/HalideRuntime.h" ${runtime_paths})

tilewright_library(lowering SOURCES lowering.cpp USES tilewright_generators)
tilewright_uses_halide(tilewright_lowering)

tilewright_library(compiler
    SOURCES c_interface.cpp files.cpp host.cpp library.cpp processes.cpp runtime_files.cpp toolchain.cpp
    USES tilewright_lowering tilewright_runtime ${CMAKE_DL_LIBS})
