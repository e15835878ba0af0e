// What each op computes, as a function from Funcs to Funcs. Each is defined in the file of its name.
//
// A definition knows nothing of memory or of loops. Its tensors are Funcs of logical coordinates, with as
// many spatial axes as the problem has. In two dimensions:
//
//   an image   (x, y, channel, image)
//   a weight   (x, y, its second axis, its first axis)
//
// The Funcs that it takes may hold float, float16_t or bfloat16_t, or for a quantised convolution
// uint8_t or int8_t, and its output has the problem's `result_type`.
// It comes with no schedule, so it also hands back the stages that a schedule will want to name.
#pragma once

#include <Halide.h>

#include "generators/fusion.h"
#include "generators/quantisation.h"
#include "problem/problem.h"

namespace tilewright {

// The stages of a sum of products, from first to last.
struct SumOfProducts {
    Halide::Func source;   // The first factor is the padded image that the window slides over.
    Halide::Func weights;  // The second factor. In a weight gradient, it is the output's gradient.
    Halide::Func sum;      // It starts at zero, and its one update adds the products.
    Halide::RDom terms;    // That update runs over the spatial axes, and last the channels or the images.
    Halide::Func result;   // These are the finished sums.
    Halide::Func output;   // The op's output is `result`, unless a pad gradient follows that.
};

// `bias` is a Func of the channel alone, and is read only if the problem has one. fusion.h describes the
// operands.
SumOfProducts conv(const Problem &problem, const Halide::Func &input, const Halide::Func &weight,
                   const Halide::Func &bias = Halide::Func(), const StepOperands &operands = {},
                   const ZeroPoints &zero_points = {});
SumOfProducts conv_transpose(const Problem &problem, const Halide::Func &input, const Halide::Func &weight,
                             const Halide::Func &bias = Halide::Func(), const StepOperands &operands = {},
                             const ZeroPoints &zero_points = {});
SumOfProducts conv_grad_input(const Problem &problem, const Halide::Func &grad_output,
                              const Halide::Func &weight);
SumOfProducts conv_grad_weight(const Problem &problem, const Halide::Func &input,
                               const Halide::Func &grad_output);
Halide::Func conv_grad_bias(const Problem &problem, const Halide::Func &grad_output);

Halide::Func pad(const Problem &problem, const Halide::Func &input);
Halide::Func pad_grad(const Problem &problem, const Halide::Func &grad_output);

}  // namespace tilewright
