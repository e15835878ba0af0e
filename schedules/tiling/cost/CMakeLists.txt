tilewright_library(cost
    SOURCES cost.cpp cost_terms.cpp gradient_cost.cpp winograd_cost.cpp
    USES tilewright_plan)
tilewright_optimise(cost.cpp cost_terms.cpp gradient_cost.cpp winograd_cost.cpp)
