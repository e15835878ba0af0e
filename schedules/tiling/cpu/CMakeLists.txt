tilewright_library(cpu_planners
    SOURCES attention_planner.cpp
            cpu_planner.cpp from_chip.cpp gradient_planner.cpp neighbours.cpp pad_planner.cpp passes.cpp
            patch_search.cpp plain_planner.cpp recurrent_planner.cpp register_tile.cpp streaming_planner.cpp winograd_planner.cpp
    USES tilewright_ascend tilewright_cost)
tilewright_optimise(cpu_planner.cpp gradient_planner.cpp patch_search.cpp winograd_planner.cpp)
