// The taps of `grid_sample` and of `resample`, and the sum that both make of them.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/ops/interpolation.h"

namespace tilewright {

struct TapTable {
    // For (position, tap, image), an element's index and its weight. A tap that meets no element has the
    // index -1, and reads zero.
    Halide::Func taps;

    // These lead up to it, and end with it. The first axis of each is the position.
    std::vector<Halide::Func> stages;
};

// `grid` is of (axis, position, image).
TapTable taps_of(const GridSample &problem, const Halide::Func &grid);
TapTable taps_of(const Resample &problem);

// `input` is f32, and of (inner, element, outer, image). The result has the position for the element, and its
// update runs over the taps.
Halide::Func interpolated(const Halide::Func &input, const Halide::Func &taps,
                          const Interpolation::Extents &extents);

}  // namespace tilewright
