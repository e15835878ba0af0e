set(runtime_files call.c call.h cpus.c cpus.h errors.c isa.c isa.h pool.c pool.h scratch.c scratch.h sizes.h
    stamp.c types.h)
list(TRANSFORM runtime_files PREPEND runtime/)
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)
tilewright_embed(tilewright runtime_files
    NAMES HalideRuntime.h ${runtime_files}
    PATHS "${halide_headers}/HalideRuntime.h" ${runtime_paths})

tilewright_library(files SOURCES files.cpp USES tilewright_problem)

tilewright_library(compiler
    SOURCES bundle.cpp cache.cpp elf.cpp header.cpp host.cpp kernel.cpp library.cpp lowered.cpp
            lowering.cpp names.cpp processes.cpp runtime_files.cpp target.cpp toolchain.cpp wrapper.cpp
    USES tilewright_files tilewright_generators tilewright_runtime ${CMAKE_DL_LIBS})
target_link_libraries(tilewright_compiler PRIVATE Halide::Halide)
target_link_options(tilewright_compiler INTERFACE LINKER:--build-id)
set_source_files_properties(elf.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # <elf.h> has macros of Halide's names.
