// A convolution of u8 or i8 is *quantised*. Each of its integers stands for its distance from a *zero point*:
//
//   sum = bias + the sum of (input - input_zero_point) * (weight - weight_zero_point)
//
// That sum is an i32, and is exact modulo 2^32. Scales are no part of it: the steps apply them.
#pragma once

#include <algorithm>
#include <optional>

#include "problem/op.h"

namespace tilewright {

struct Convolution;

// Quantisers that are asked to *reduce the range* keep each weight this near to its zero point. Two products
// of such weights and bytes then add up within 16 bits.
inline constexpr int64_t largest_reduced_weight = 64;

struct ByteRange {
    int64_t least = 0, most = 0;  // Both are in it.

    static ByteRange of(DataType type) { return {least_of(type), most_of(type)}; }
    bool holds(int64_t value) const { return least <= value && value <= most; }
    bool operator==(const ByteRange &) const = default;
};

struct Quantisation {
    DataType weight_type = DataType::i8;

    // If this is empty, each call is given the zero point, as one element of the input's type.
    std::optional<int64_t> input_zero_point = 0;

    // If this is empty, packing is given one for each output channel, in the weights' type.
    std::optional<int64_t> weight_zero_point = 0;

    // The weights as they are stored may be promised to keep within less than their type's range. Plans can
    // rely on that, since packing refuses any weight that does not.
    std::optional<ByteRange> promised_range = std::nullopt;
    ByteRange weight_range() const { return promised_range.value_or(ByteRange::of(weight_type)); }

    // The least and the most that a weight may be, once its zero point is subtracted.
    int64_t least_weight() const {
        return weight_range().least - weight_zero_point.value_or(most_of(weight_type));
    }
    int64_t most_weight() const {
        return weight_range().most - weight_zero_point.value_or(least_of(weight_type));
    }
    int64_t largest_weight() const { return std::max(-least_weight(), most_weight()); }

    bool operator==(const Quantisation &) const = default;
};

void visit_quantisation(Convolution &convolution, Keys &keys);
void check_quantisation(const Convolution &convolution);

}  // namespace tilewright
