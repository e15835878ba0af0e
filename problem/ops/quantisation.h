// A convolution of u8 or i8 is *quantised*. Each of its integers stands for its distance from a *zero point*:
//
//   sum = bias + the sum of (input - input_zero_point) * (weight - weight_zero_point)
//
// That sum is an i32, and is exact modulo 2^32. Scales are no part of it: the steps apply them.
#pragma once

#include <optional>

#include "problem/op.h"

namespace tilewright {

struct Convolution;

struct Quantisation {
    DataType weight_type = DataType::i8;

    // If this is empty, each call is given the zero point, as one element of the input's type.
    std::optional<int64_t> input_zero_point = 0;

    // If this is empty, packing is given one for each output channel, in the weights' type.
    std::optional<int64_t> weight_zero_point = 0;

    // The least and the most that a weight may be, once its zero point is subtracted.
    int64_t least_weight() const {
        return least_of(weight_type) - weight_zero_point.value_or(most_of(weight_type));
    }
    int64_t most_weight() const {
        return most_of(weight_type) - weight_zero_point.value_or(least_of(weight_type));
    }

    bool operator==(const Quantisation &) const = default;
};

void visit_quantisation(Convolution &convolution, Keys &keys);
void check_quantisation(const Convolution &convolution);

}  // namespace tilewright
