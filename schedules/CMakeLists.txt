add_subdirectory(tiling)

tilewright_library(schedules
    SOURCES autoscheduler.cpp contraction_schedule.cpp gather_schedule.cpp gradient_schedule.cpp
            overlay.cpp packing_schedule.cpp parameters.cpp peepholes.cpp prefetch.cpp
            product_schedule.cpp scan_schedule.cpp
    USES tilewright_tiling)
tilewright_uses_halide(tilewright_schedules)
