tilewright_library(problem
    SOURCES dimensions.cpp dynamic.cpp layout.cpp list.cpp narrow_float.cpp parse.cpp print.cpp
            shape_rules.cpp shapes.cpp size.cpp validate.cpp
    USES tilewright_support)
tilewright_optimise(narrow_float.cpp)
set_target_properties(tilewright_problem PROPERTIES POSITION_INDEPENDENT_CODE ON)
