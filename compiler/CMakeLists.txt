set(runtime_files call.c call.h cpus.c cpus.h errors.c pool.c pool.h types.h)
list(TRANSFORM runtime_files PREPEND runtime/)
list(TRANSFORM runtime_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE runtime_paths)
add_custom_command(
    OUTPUT embedded.cpp
    COMMAND "${CMAKE_COMMAND}" -DOUTPUT=embedded.cpp "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${runtime_files}"
            "-DHALIDE_RUNTIME=$<TARGET_PROPERTY:Halide::Runtime,INTERFACE_INCLUDE_DIRECTORIES>/HalideRuntime.h"
            -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    DEPENDS ${runtime_paths} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    VERBATIM)
set_source_files_properties(embedded.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

tilewright_library(lowering SOURCES lowering.cpp USES tilewright_generators)
tilewright_uses_halide(tilewright_lowering)

tilewright_library(compiler
    SOURCES c_interface.cpp embedded.cpp files.cpp host.cpp library.cpp processes.cpp toolchain.cpp
    USES tilewright_lowering tilewright_runtime ${CMAKE_DL_LIBS})
