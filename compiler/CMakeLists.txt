add_subdirectory(cache)
add_subdirectory(toolchain)
add_subdirectory(emit)

# The tool carries the ONNX importer, so that any Python with the onnx package can run it.
set(importer_folder "${PROJECT_SOURCE_DIR}/python/tilewright/onnx")
file(GLOB importer_names CONFIGURE_DEPENDS RELATIVE "${importer_folder}" "${importer_folder}/importer/*.py")
list(TRANSFORM importer_names PREPEND "${importer_folder}/" OUTPUT_VARIABLE importer_paths)
tilewright_embed(tilewright importer_files NAMES ${importer_names} PATHS ${importer_paths})

tilewright_library(compiler SOURCES generation.cpp library.cpp model.cpp network_library.cpp planning.cpp
    importer_files.cpp USES tilewright_emit tilewright_loader)

# The Python module links this too, so it needs no Halide.
tilewright_library(loader SOURCES loader.cpp USES tilewright_problem ${CMAKE_DL_LIBS})
set_target_properties(tilewright_loader PROPERTIES POSITION_INDEPENDENT_CODE ON)
