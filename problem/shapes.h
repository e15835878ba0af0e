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

// The shape of the forward op's output, which for a gradient is that of `grad_output`.
Shape output_shape(const Problem &problem);

// The *source* is the tensor that a kernel reads, and the *result* is the one that it writes. An input
// gradient's source is the output's gradient. A weight gradient has the source and result of its forward op,
// and reads both.
Shape source_shape(const Problem &problem);
Shape result_shape(const Problem &problem);

int64_t element_count(const Shape &shape);

// Counts two operations for each multiplication of a convolution. It includes those by padding, but not those
// by the zeros that a stride would insert. It is 0 for any other op.
double flop_count(const Problem &problem);

Problem without_last_axis(Problem convolution);

}  // namespace tilewright
