add_subdirectory(tiling)

tilewright_library(schedules SOURCES contraction_schedule.cpp gather_schedule.cpp packing_schedule.cpp
            parameters.cpp USES tilewright_tiling)
tilewright_uses_halide(tilewright_schedules)
