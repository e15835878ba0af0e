// The two passes over memory that a batch, instance or group norm is made of, forward and backward.
// tilewright/torch/_norms.py holds the mathematics, and says why PyTorch's own norms will not do.
#pragma once

#include <cstddef>

#include "runtime/types.h"

namespace tilewright {

struct NormShape {
    size_t images = 0;
    size_t positions = 0;
    size_t channels = 0;
};

// A dense tensor of a NormShape. The tensors of one pass may differ in their layouts.
struct NormTensor {
    float *data = nullptr;
    bool is_planar = false;  // Its channels come first, and otherwise last.
};

// Writes `sums[0][image][channel]`, the sum of `first` over the positions, and `sums[1][image][channel]`,
// that of `first * second`. The order of the additions does not depend on the number of threads.
void sum_channels(NormShape shape, NormTensor first, NormTensor second, double *sums,
                  const tw_context &context);

// Writes `(source - centre) * scale + shift + addend * gain`, where `factors` holds a value for each image
// and channel of centre, then of scale, of shift and of gain. The data of `addend` may be null.
void scale_channels(NormShape shape, NormTensor source, NormTensor addend, const float *factors,
                    NormTensor result, const tw_context &context);

}  // namespace tilewright
