// What happens to a convolution's finished sum, in f32, before it is rounded to the output's type. The
// definitions and the tuned forms both use it.
#pragma once

#include <Halide.h>

#include "generators/fusion.h"
#include "problem/ops/convolution.h"

namespace tilewright {

// The whole epilogue of one element: the bias, if the problem has one, the activation, the `steps`, and the
// conversion to `element_type(type)`.
Halide::Expr epilogue(const Convolution &problem, const Halide::Expr &sum, const Halide::Func &bias,
                      const StepOperands &operands, const std::vector<Halide::Expr> &element, DataType type);

// The bias comes after all the products. If the sum began with a large bias, every step would round at its
// size.
Halide::Expr add_bias(const Halide::Expr &sum, const Halide::Expr &bias);

// Applies the problem's activation. A NaN stays a NaN, which Halide's `max` does not promise.
Halide::Expr activate(const Halide::Expr &sum, const Convolution &problem);

// Applies `steps` to a convolution's activated sum, or to a score of attention.
Halide::Expr apply_steps_to_sum(const Chain &chain, const Halide::Expr &sum,
                                const std::vector<Halide::Expr> &operands);

}  // namespace tilewright
