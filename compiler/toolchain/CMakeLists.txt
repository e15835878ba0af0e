set(runtime_files call.c call.h cpus.c cpus.h description.h errors.c isa.c isa.h pool.c pool.h scratch.c
    scratch.h sequential.h sizes.h stamp.c status.h types.h weights.c weights.h workspace.c workspace.h)
list(TRANSFORM runtime_files PREPEND runtime/)
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)
tilewright_embed(tilewright runtime_files
    NAMES HalideRuntime.h ${runtime_files}
    PATHS "${halide_headers}/HalideRuntime.h" ${runtime_paths})

tilewright_library(toolchain
    SOURCES host.cpp programs.cpp target.cpp toolchain.cpp runtime_files.cpp
    USES tilewright_bundle tilewright_plan tilewright_runtime)
