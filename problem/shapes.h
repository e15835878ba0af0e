// The shapes that follow from a valid problem, at its typical sizes.
#pragma once

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

template <typename Number>
Number conv_output_extent(const BasicConvAxis<Number> &axis) {
    return ceil_div(axis.padded_input() - axis.window() + 1, axis.stride);
}

template <typename Number>
Number transposed_output_extent(const BasicConvAxis<Number> &axis) {
    return (axis.input - 1) * axis.stride + axis.window() + axis.output_padding - axis.padding.begin -
           axis.padding.end;
}

// The output of the forward op: for a gradient, the shape of `grad_output`.
Shape output_shape(const Problem &problem);

// The tensor that a kernel reads, and the one that it writes. An input gradient runs from output to input.
// Those of a weight gradient are its forward op's, and it reads both.
Shape source_shape(const Problem &problem);
Shape result_shape(const Problem &problem);

int64_t element_count(const Shape &shape);

// Twice the multiplications of a convolution, counting those with padding but no inserted zero. 0 for any
// other op.
double flop_count(const Problem &problem);

}  // namespace tilewright
