#pragma once

#include <span>
#include <string_view>

#include "problem/problem.h"

namespace tilewright {

// Kernels index with 32-bit integers. That limits weights, and the tensors of a problem with a `?`; a larger
// tensor takes two indices. The limit on an axis leaves room to round it up to whole tiles.
inline constexpr int64_t max_flat_elements = (int64_t{1} << 31) - 1;
inline constexpr int64_t max_tensor_elements = int64_t{1} << 36;
inline constexpr int64_t max_axis_extent = int64_t{1} << 30;

// A plan that is only shown, and not built, may have tensors this large.
inline constexpr int64_t most_planned_elements = int64_t{1} << 48;

// Refuses a key unless each of its values lies between `least`, which is 0 or 1, and the limit of an axis.
void check_range(std::string_view key, std::string_view text, std::span<const int64_t> values, int64_t least);

// Refuses a problem that has no meaning, or that is past the limits.
void validate(const Problem &problem, int64_t most_elements = max_tensor_elements);

}  // namespace tilewright
