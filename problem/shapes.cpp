#include "problem/shapes.h"

#include "problem/integers.h"

namespace tilewright {

int64_t conv_output_extent(const ConvAxis &axis) {
    return floor_div(axis.padded_input() - axis.window(), axis.stride) + 1;
}

int64_t transposed_output_extent(const ConvAxis &axis) {
    return (axis.input - 1) * axis.stride + axis.window() + axis.output_padding - axis.padding.begin -
           axis.padding.end;
}

Shape output_shape(const Problem &problem) {
    Shape shape = problem.input;
    if (problem.is_pad()) {
        for (size_t i = 0; i < shape.size(); ++i) {
            shape[i] += problem.padding[i].begin + problem.padding[i].end;
        }
        return shape;
    }
    const bool transposed = problem.op == Op::conv_transpose;
    shape[1] = transposed ? saturating_product({problem.weight[1], problem.groups}) : problem.weight[0];
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        shape[i + 2] =
            transposed ? transposed_output_extent(problem.axis(i)) : conv_output_extent(problem.axis(i));
    }
    return shape;
}

Shape source_shape(const Problem &problem) {
    return problem.is_gradient() ? output_shape(problem) : problem.input;
}

Shape result_shape(const Problem &problem) {
    return problem.is_gradient() ? problem.input : output_shape(problem);
}

int64_t element_count(const Shape &shape) {
    return saturating_product(shape);
}

double flop_count(const Problem &problem) {
    if (problem.is_pad()) {
        return 0;
    }
    // Each weight meets each position of the strided side once.
    const Shape strided = problem.op == Op::conv_transpose ? problem.input : output_shape(problem);
    const int64_t positions = element_count(strided) / strided[1];
    return 2.0 * static_cast<double>(positions) * static_cast<double>(element_count(problem.weight));
}

}  // namespace tilewright
