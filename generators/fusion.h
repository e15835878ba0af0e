// What a fused convolution does before and after its sum:
//
//   fused_input(x, c, n) = rounded(input_steps(input(x / upsample, c, n)))
//   moments(c, n, 0)     = the mean of output(x, i, n), over all x and the channels i of c's group
//   moments(c, n, 1)     = 1 / sqrt(their variance + epsilon)
//
// Its `steps` are the last part of the epilogue, in epilogue.h.
#pragma once

#include <span>
#include <vector>

#include <Halide.h>

#include "generators/coordinates.h"

namespace tilewright {

// The operands of a problem's `input_steps`, and then those of its `steps`. Each has the axes of the tensor
// that its steps work on, and is read at zero on those along which it does not vary.
using StepOperands = std::vector<Halide::Func>;

// The values, in f32, that a chain's operands have for one element.
std::vector<Halide::Expr> operands_at(const Chain &chain, std::span<const Halide::Func> operands,
                                      const std::vector<Halide::Expr> &element);

// It is `input` itself, if the problem has neither of those keys.
Halide::Func fused_input(const Convolution &problem, const Halide::Func &input, const StepOperands &operands);

// It reads `output` twice, so that should be stored. Its own sums are in f64, and are computed at the root.
Halide::Func moments(const Convolution &problem, const Halide::Func &output);

}  // namespace tilewright
