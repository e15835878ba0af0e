// The two passes over memory that a batch, instance or group norm is made of, forward and backward.
// tilewright/torch/_norms.py holds the mathematics, and says why PyTorch's own norms will not do.
#pragma once

#include <cstddef>

#include "runtime/types.h"

namespace tilewright {

// The extents of a dense channels-last tensor, outermost first.
struct NormShape {
    size_t images = 0;
    size_t positions = 0;
    size_t channels = 0;
};

// Writes `sums[image][0][channel]`, the sum of `first` over the positions, and `sums[image][1][channel]`,
// that of `first * second`. The order of the additions does not depend on the number of threads.
void sum_channels(NormShape shape, const float *first, const float *second, double *sums,
                  const tw_context &context);

// Writes `(source - centre) * scale + shift + addend * gain`, where `factors[image]` holds a row of channels
// for each of centre, scale, shift and gain. `addend` may be null.
void scale_channels(NormShape shape, const float *source, const float *addend, const float *factors,
                    float *result, const tw_context &context);

}  // namespace tilewright
