tilewright_library(problem
    SOURCES axis_map.cpp dimensions.cpp dynamic.cpp keys.cpp layout.cpp list.cpp nan_flow.cpp narrow_float.cpp op.cpp
            operands.cpp pad_terms.cpp padding.cpp parse.cpp print.cpp problem.cpp shapes.cpp size.cpp
            steps_text.cpp validate.cpp
            ops/attention.cpp ops/convolution.cpp ops/elementwise.cpp ops/fusion.cpp ops/pad.cpp ops/pool.cpp ops/reduce.cpp
            ops/indexing.cpp ops/selection.cpp ops/sequential.cpp ops/series.cpp ops/streaming.cpp size_bounds.cpp
            ops/interpolation.cpp ops/quantisation.cpp ops/recurrent.cpp
    USES tilewright_support)
target_link_libraries(tilewright_problem PRIVATE Eigen3::Eigen)
tilewright_optimise(narrow_float.cpp)
set_target_properties(tilewright_problem PROPERTIES POSITION_INDEPENDENT_CODE ON)
