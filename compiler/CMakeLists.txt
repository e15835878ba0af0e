set(runtime_files call.c call.h cpus.c cpus.h errors.c pool.c pool.h scratch.c scratch.h types.h)
list(TRANSFORM runtime_files PREPEND runtime/)
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)
tilewright_embed(tilewright runtime_files
    NAMES HalideRuntime.h ${runtime_files}
    PATHS "${halide_headers}/HalideRuntime.h" ${runtime_paths})

tilewright_library(compiler
    SOURCES bundle.cpp c_interface.cpp cache.cpp elf.cpp files.cpp host.cpp kernel.cpp library.cpp lowered.cpp
            lowering.cpp processes.cpp runtime_files.cpp toolchain.cpp
    USES tilewright_generators tilewright_runtime ${CMAKE_DL_LIBS})
target_link_libraries(tilewright_compiler PRIVATE Halide::Halide)
target_link_options(tilewright_compiler INTERFACE LINKER:--build-id)
