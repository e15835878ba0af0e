#include "generators/epilogue.h"

#include <bit>
#include <cmath>

#include "generators/chain.h"
#include "generators/ieee.h"
#include "generators/numerics.h"
#include "generators/quantisation.h"
#include "generators/transcendental.h"
#include "problem/nan_flow.h"

namespace tilewright {

using Halide::Expr;
using Halide::reinterpret;

Expr epilogue(const Convolution &problem, const Expr &sum, const Halide::Func &bias,
              const StepOperands &operands, const std::vector<Expr> &element, DataType type) {
    const Expr &channel = element.rbegin()[1];
    const Chain &chain = problem.fusion.chain;
    const std::vector<Expr> values =
        operands_at(chain, std::span(operands).last(chain.operands.size()), element);
    const bool has_bias = problem.bias != Bias::none;
    if (problem.is_quantised()) {
        return reinterpret(element_type(type),
                           requantised(problem, has_bias ? sum + wrapping(bias(channel)) : sum, values));
    }
    const Expr value = activate(has_bias ? add_bias(sum, widened(bias(channel))) : sum, problem);
    return rounded(chain.empty() ? value : apply_steps_to_sum(chain, value, values), type);
}

// Without `strict_float`, LLVM would start an unrolled sum from the bias.
Expr add_bias(const Expr &sum, const Expr &bias) {
    return strict_float(sum + bias);
}

// Halide assumes that arithmetic yields no NaN, so a sum's sign is read from its bits. As signed integers,
// negative numbers run from the least up to minus infinity, with their NaNs above.
Expr activate(const Expr &sum, const Convolution &problem) {
    const Expr is_negative = reinterpret<int32_t>(sum) <= std::bit_cast<int32_t>(-INFINITY);
    Expr rectified = ieee::choose(is_negative, 0.0F, sum);
    switch (problem.activation) {
    case Activation::none: break;
    case Activation::relu: return rectified;
    case Activation::relu6: return ieee::minimum(6.0F, rectified);
    case Activation::leaky_relu:
        return ieee::choose(is_negative, ieee::multiply(sum, ieee::constant(problem.slope)), sum);
    case Activation::silu: return transcendental::times_sigmoid(sum, sum);
    }
    return sum;
}

// LLVM takes a sum never to be NaN, and may rewrite the steps on that ground. So NaN is a case of its own.
// It takes a sum to be finite too, and would fold a comparison that only an infinity decides.
Expr apply_steps_to_sum(const Chain &chain, const Expr &sum, const std::vector<Expr> &operands) {
    const bool compares =
        std::ranges::any_of(chain.steps, [](const ChainStep &step) { return gives_truth(step.function); });
    const Expr infinity = ieee::times_sign_of(ieee::constant(INFINITY), sum);
    const Expr start = compares ? ieee::choose(ieee::is_finite(sum), sum, infinity) : sum;
    const Expr result = apply_chain(chain, start, operands);
    const Expr of_nan = keeps_nan(chain) ? sum : apply_chain(chain, ieee::constant(NAN), operands);
    return ieee::choose(ieee::is_nan(sum), of_nan, result);
}

}  // namespace tilewright
