add_subdirectory(cache)
add_subdirectory(toolchain)
add_subdirectory(emit)
tilewright_library(compiler SOURCES generation.cpp library.cpp USES tilewright_emit)

# The Python module links this too, so it needs no Halide.
tilewright_library(loader SOURCES loader.cpp USES tilewright_problem ${CMAKE_DL_LIBS})
set_target_properties(tilewright_loader PROPERTIES POSITION_INDEPENDENT_CODE ON)
