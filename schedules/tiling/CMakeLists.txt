tilewright_embed(tilewright::ascend table_files
    NAMES akg_table.txt
    PATHS "${CMAKE_CURRENT_SOURCE_DIR}/ascend/akg_table.txt")

tilewright_library(tiling
    SOURCES contraction.cpp cost.cpp cost_terms.cpp cpu_planner.cpp explain.cpp gather.cpp gather_planner.cpp
            geometry.cpp gradient_cost.cpp gradient_geometry.cpp gradient_planner.cpp json_reading.cpp
            machine.cpp machine_json.cpp merged_rows.cpp neighbours.cpp open_plans.cpp pairs.cpp
            patch_search.cpp plan_json.cpp planner.cpp register_tile.cpp rim.cpp signature.cpp
            tuning_records.cpp validator.cpp winograd.cpp winograd_cost.cpp winograd_planner.cpp
            ascend/admission.cpp ascend/backprop.cpp ascend/chip_planner.cpp ascend/core_split.cpp
            ascend/forward.cpp ascend/on_cpu.cpp ascend/pad_dispatch.cpp ascend/table.cpp table_files.cpp
    USES tilewright_problem nlohmann_json::nlohmann_json)
tilewright_optimise(contraction.cpp cost.cpp cost_terms.cpp cpu_planner.cpp geometry.cpp gradient_cost.cpp
                    gradient_geometry.cpp gradient_planner.cpp patch_search.cpp winograd_cost.cpp
                    winograd_planner.cpp)
