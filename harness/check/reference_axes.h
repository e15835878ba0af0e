// The reference's own shapes and indices. They share no arithmetic with the generators, so that no fault
// cancels out.
#pragma once

#include <functional>
#include <vector>

#include "problem/problem.h"

namespace tilewright {

struct ReferenceShapes {
    Shape source, weight, result;  // As `Operands` has them.
    Shape second_result = {};      // Only an op whose two results differ in shape gives this.
};

ReferenceShapes reference_shapes(const Problem &problem);

// The product of the extents from `axis` on.
int64_t product_from(const Shape &shape, size_t axis);

inline constexpr int64_t constant_padding = -1;

// The input index at each index of a padded axis, or `constant_padding`.
std::vector<int64_t> padded_axis(int64_t extent, Padding padding, PadMode mode);

// Along one spatial axis of a convolution, a tap joins an element of the source to a position. That is a
// position of the result, or for a weight gradient one of the output's gradient.
struct Tap {
    int64_t source = 0;
    int64_t position = 0;
    int64_t index = 0;  // In the kernel.
};

// Visits every tap that meets no constant padding. `axis` counts the batch and the channels too.
void for_each_tap(const Convolution &problem, size_t axis, const std::function<void(Tap)> &visit);

}  // namespace tilewright
