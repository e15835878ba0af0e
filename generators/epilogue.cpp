#include "generators/epilogue.h"

#include <bit>
#include <cmath>

#include "generators/numerics.h"
#include "support/refusal.h"

namespace tilewright {

using Halide::Expr;
using Halide::reinterpret;

Expr epilogue(const Problem &problem, const Expr &sum, const Halide::Func &bias, const Expr &channel) {
    if (problem.is_fused()) {
        refuse("a definition takes no fused steps; apply them to its output");
    }
    return activate(problem.bias == Bias::none ? sum : add_bias(sum, widened(bias(channel))), problem);
}

// Without `strict_float`, LLVM would start an unrolled sum from the bias.
Expr add_bias(const Expr &sum, const Expr &bias) {
    return strict_float(sum + bias);
}

// Halide assumes that arithmetic yields no NaN, so every comparison here is made on the bits.
Expr activate(const Expr &sum, const Problem &problem) {
    constexpr float exp_limit = 87;  // This keeps the exponential finite and normal.
    constexpr int quiet_nan_bit = 0x00400000;
    const Expr bits = reinterpret<int32_t>(sum);
    const auto as_int = [](float value) { return std::bit_cast<int32_t>(value); };
    // As signed integers, negative numbers run from the least up to minus infinity, with their NaNs above.
    const auto is_at_most = [&](float negative) {
        return bits >= as_int(negative) && bits <= as_int(-INFINITY);
    };
    const Expr is_negative = bits <= as_int(-INFINITY);
    const Expr rectified = select(is_negative, 0, bits);
    // LLVM folds a product with zero, even that of an infinity.
    const auto scaled = [&](float factor) {
        return factor == 0 ? select(bits == as_int(-INFINITY), bits | quiet_nan_bit, 0)
                           : reinterpret<int32_t>(strict_float(reinterpret<float>(bits) * factor));
    };

    switch (problem.activation) {
    case Activation::none: break;
    case Activation::relu: return reinterpret<float>(rectified);
    case Activation::relu6:
        return reinterpret<float>(select(bits > as_int(6) && bits <= as_int(INFINITY), as_int(6), rectified));
    case Activation::leaky_relu: return reinterpret<float>(select(is_negative, scaled(problem.slope), bits));
    case Activation::silu:
        const Expr quotient =
            strict_float(reinterpret<float>(bits) / (1 + exp(-clamp(sum, -exp_limit, exp_limit))));
        return reinterpret<float>(select(is_at_most(-exp_limit), scaled(0), reinterpret<int32_t>(quotient)));
    }
    return sum;
}

}  // namespace tilewright
