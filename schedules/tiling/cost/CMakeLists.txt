tilewright_library(cost
    SOURCES cost.cpp cost_terms.cpp gradient_cost.cpp profiles.cpp winograd_cost.cpp
    USES tilewright_plan)
tilewright_optimise(cost.cpp cost_terms.cpp gradient_cost.cpp winograd_cost.cpp)

# Planning needs no solver, so fitting is a library of its own.
tilewright_library(cost_fit SOURCES fit.cpp USES tilewright_cost)
target_link_libraries(tilewright_cost_fit PRIVATE Eigen3::Eigen)
tilewright_optimise(fit.cpp)
