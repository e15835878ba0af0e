tilewright_library(plan
    SOURCES attention_geometry.cpp border.cpp contraction.cpp cost_profile.cpp definition_plan.cpp dynamic_plans.cpp exact_winograd.cpp gaps.cpp geometry.cpp
            gradient_geometry.cpp guard_geometry.cpp k_packing.cpp machine.cpp merged_rows.cpp pad_geometry.cpp plan.cpp pipelines.cpp
            tactics.cpp validator.cpp weight_gradient_plan.cpp winograd.cpp
            loop_nest.cpp recurrent_plan.cpp reduce_geometry.cpp streaming_checks.cpp
    USES tilewright_problem)
tilewright_optimise(contraction.cpp geometry.cpp gradient_geometry.cpp tactics.cpp)
