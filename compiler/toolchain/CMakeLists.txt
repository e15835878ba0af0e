file(GLOB runtime_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     "${PROJECT_SOURCE_DIR}/runtime/*.[ch]" "${PROJECT_SOURCE_DIR}/runtime/web/*.m[jt]s")
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
get_target_property(halide_headers Halide::Runtime INTERFACE_INCLUDE_DIRECTORIES)
tilewright_embed(tilewright runtime_files
    NAMES HalideRuntime.h ${runtime_files}
    PATHS "${halide_headers}/HalideRuntime.h" ${runtime_paths})

tilewright_library(toolchain
    SOURCES host.cpp linking.cpp programs.cpp project.cpp symbols.cpp target.cpp toolchain.cpp
            wasm_code.cpp wasm_objects.cpp runtime_files.cpp
    USES tilewright_bundle tilewright_plan tilewright_runtime)
