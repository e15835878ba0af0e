// What a quantised convolution does to its factors and to its sum. The definitions and the tuned form both
// use it.
//
// Halide assumes that a signed integer never overflows, and these sums may wrap around. So every number is a
// uint32_t here, and holds a negative one in two's complement.
#pragma once

#include <Halide.h>

#include "problem/ops/convolution.h"

namespace tilewright {

// Each is read only if the problem does not state that zero point as a number.
struct ZeroPoints {
    Halide::Func input;   // It has one element.
    Halide::Func weight;  // It has one for each output channel.
};

// `value` is any integer, and keeps its sign.
Halide::Expr wrapping(const Halide::Expr &value);

// These subtract the zero points. They leave the factors of a floating-point convolution as they are.
Halide::Func centred_input(const Convolution &problem, const Halide::Func &input,
                           const ZeroPoints &zero_points);
Halide::Expr centred_weight(const Convolution &problem, const Halide::Expr &weight,
                            const ZeroPoints &zero_points, const Halide::Expr &output_channel);

// Applies the steps to a finished sum, and gives an element of the output as `buffer_type` holds it.
Halide::Expr requantised(const Convolution &problem, const Halide::Expr &sum,
                         const std::vector<Halide::Expr> &operands);

}  // namespace tilewright
