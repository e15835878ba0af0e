add_subdirectory(tiling)
add_subdirectory(passes)
add_subdirectory(tiled)
add_subdirectory(attention)
add_subdirectory(streaming)
tilewright_library(schedules
    SOURCES autoscheduler.cpp definition.cpp plain.cpp recurrent.cpp
    USES tilewright_streaming)
tilewright_uses_halide(tilewright_schedules)
