// Max and average pooling.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/ops/pool.h"

namespace tilewright {

// An axis that is not pooled, such as the channels, has a window of one.
struct PooledAxis {
    Window window;
    Size input_extent;
};

struct PoolStages {
    Halide::Func total;  // The maximum or the sum of a window. Its update runs over the taps.
    Halide::RDom taps;   // It has a dimension for each axis.
    Halide::Func output;
};

// `input` is f32, unless the pool selects bytes. `axes` has an entry for each of its dimensions.
PoolStages pooled(const Halide::Func &input, const std::vector<PooledAxis> &axes, const Pool &pool);

}  // namespace tilewright
