tilewright_library(tiling
    SOURCES contraction.cpp cost.cpp cpu_planner.cpp gather.cpp gather_planner.cpp geometry.cpp plan_json.cpp
            planner.cpp signature.cpp validator.cpp
    USES tilewright_problem nlohmann_json::nlohmann_json)
