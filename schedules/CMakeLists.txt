add_subdirectory(tiling)
add_subdirectory(passes)
add_subdirectory(tiled)
add_subdirectory(streaming)
