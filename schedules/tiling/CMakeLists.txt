add_subdirectory(plan)
add_subdirectory(ascend)
add_subdirectory(cost)
add_subdirectory(cpu)
tilewright_library(tiling
    SOURCES chip_planner.cpp planner.cpp
    USES tilewright_cpu_planners)
add_subdirectory(io)
