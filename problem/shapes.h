// The shapes that follow from a valid problem, at its typical sizes.
#pragma once

#include "problem/dynamic.h"

namespace tilewright {

// The shape of the forward op's output, which for a gradient is that of `grad_output`.
Shape output_shape(const Op &op);

// The *source* is the tensor that a kernel reads, and the *result* is the one that it writes. An input
// gradient's source is the output's gradient. A weight gradient has the source and result of its forward op,
// and reads both.
Shape source_shape(const Op &op);
Shape result_shape(const Op &op);

inline int64_t element_count(const Shape &shape) {
    return saturating_product(shape);
}

}  // namespace tilewright
