tilewright_library(problem
    SOURCES dimensions.cpp dynamic.cpp layout.cpp list.cpp nan_flow.cpp narrow_float.cpp operands.cpp pad_terms.cpp
            parse.cpp print.cpp settings.cpp shape_rules.cpp shapes.cpp size.cpp steps_text.cpp streaming_sizes.cpp
            streaming_text.cpp validate.cpp validate_fusion.cpp validate_streaming.cpp
    USES tilewright_support)
target_link_libraries(tilewright_problem PRIVATE Eigen3::Eigen)
tilewright_optimise(narrow_float.cpp)
set_target_properties(tilewright_problem PROPERTIES POSITION_INDEPENDENT_CODE ON)
