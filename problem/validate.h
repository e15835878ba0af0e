#pragma once

#include "problem/problem.h"

namespace tilewright {

// Kernels index with 32-bit integers. The limit on an axis leaves room to round it up to whole tiles.
inline constexpr int64_t max_tensor_elements = (int64_t{1} << 31) - 1;
inline constexpr int64_t max_axis_extent = int64_t{1} << 30;

// Refuses a problem that has no meaning, or that is past the limits.
void validate(const Problem &problem);

}  // namespace tilewright
