#pragma once

#include <span>
#include <string_view>

#include "problem/op.h"
#include "support/refusal.h"

namespace tilewright {

// Kernels index with 32-bit integers. That limits weights, and the tensors of a problem with a `?`; a larger
// tensor takes two indices. The limit on an axis leaves room to round it up to whole tiles.
inline constexpr int64_t max_flat_elements = (int64_t{1} << 31) - 1;
inline constexpr int64_t max_tensor_elements = int64_t{1} << 36;
inline constexpr int64_t max_axis_extent = int64_t{1} << 30;

// A plan that is only shown, and not built, may have tensors this large.
inline constexpr int64_t most_planned_elements = int64_t{1} << 48;

// Refuses a problem that has no meaning, or that is past the limits.
void validate(const Op &op, int64_t most_elements = max_tensor_elements);

// The ops build their checks from these. Each refusal names the key, its value and the rule.

void require(const Op &op, bool holds, std::string_view key, std::string_view rule);

// Each value must lie between `least`, which is 0 or 1, and the limit of an axis.
void check_range(const Op &op, std::string_view key, std::span<const int64_t> values, int64_t least);

void check_rank(std::string_view key, const Shape &shape, size_t least, size_t most, std::string_view rule);
void check_one_per_axis(size_t entries, const Shape &input);
void check_floating(const Op &op);
void check_own_rules(const Op &op);

// For one of the op's dense tensors, which takes up `elements`.
void check_size(std::string_view key, const Shape &shape, Size elements, int64_t most_elements);

// Each of the op's tensors must be within reach of one 32-bit index.
void check_operands_are_flat(const Op &op);

}  // namespace tilewright
