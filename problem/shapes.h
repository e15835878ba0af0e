// The shapes that follow from a valid problem.
#pragma once

#include "problem/problem.h"

namespace tilewright {

int64_t conv_output_extent(const ConvAxis &axis);
int64_t transposed_output_extent(const ConvAxis &axis);

// The output of the forward op: for a gradient, the shape of `grad_output`.
Shape output_shape(const Problem &problem);

// The tensor that a kernel reads, and the one that it writes. A gradient runs from output to input.
Shape source_shape(const Problem &problem);
Shape result_shape(const Problem &problem);

int64_t element_count(const Shape &shape);

// Twice the multiplications of a convolution, counting those with padding but no inserted zero. 0 for pad
// ops.
double flop_count(const Problem &problem);

}  // namespace tilewright
