#include "generators/chain.h"

#include <cmath>
#include <numbers>

#include "generators/elements.h"
#include "generators/ieee.h"
#include "generators/integer_steps.h"
#include "generators/transcendental.h"

namespace tilewright {
namespace {

using Halide::Expr;

Expr truth(const Expr &condition) {
    return select(condition, 1.0F, 0.0F);
}

Expr clamped(const Expr &x, const Expr &low, const Expr &high) {
    return ieee::minimum(high, ieee::maximum(low, x));
}

Expr hard_sigmoid(const Expr &x, const Expr &slope, const Expr &offset) {
    return clamped(ieee::add(ieee::multiply(x, slope), offset), 0.0F, 1.0F);
}

// x (1 + tanh(u)) / 2 is x sigmoid(2 u).
Expr gelu_with_tanh(const Expr &x) {
    const auto linear = static_cast<float>(2 * std::sqrt(2 / std::numbers::pi));
    const Expr factor = ieee::add(ieee::multiply(ieee::multiply(x, x), 0.044715F * linear), linear);
    return transcendental::times_sigmoid(x, ieee::multiply(x, factor));
}

// An exact remainder has no short vector form, so this calls the C library for each lane.
Expr truncated_remainder(const Expr &x, const Expr &y) {
    using Halide::Internal::Call;
    const Expr has_no_value = !ieee::is_finite(x) || ieee::is_nan(y) || ieee::is_zero(y);
    const Expr remainder = Call::make(Halide::Float(32), "fmodf", {x, y}, Call::PureExtern);
    return ieee::choose(has_no_value, ieee::constant(NAN), ieee::choose(ieee::is_finite(y), remainder, x));
}

// It takes the divisor's sign.
Expr floored_remainder(const Expr &x, const Expr &y) {
    const Expr remainder = truncated_remainder(x, y);
    const Expr keeps = ieee::is_zero(remainder) || ieee::has_sign_bit(remainder) == ieee::has_sign_bit(y);
    return ieee::choose(keeps, remainder, ieee::add(remainder, y));
}

Expr apply_real_step(StepFunction function, const std::vector<Expr> &arguments) {
    namespace math = transcendental;
    using F = StepFunction;
    const Expr &x = arguments.front();
    const Expr &y = arguments[std::min<size_t>(1, arguments.size() - 1)];
    const Expr &z = arguments.back();
    // Larger numbers are whole already, and without SSE4 Halide rounds by way of a 32-bit integer.
    const auto if_small = [&](const Expr &value) {
        return ieee::choose(ieee::less(ieee::magnitude(x), 0x1p23F), value, x);
    };
    const auto if_negative = [&](const Expr &value) { return ieee::choose(ieee::less(x, 0.0F), value, x); };

    switch (function) {
    case F::identity:
    case F::bit_and:
    case F::bit_or:
    case F::bit_xor: break;
    case F::neg: return ieee::negate(x);
    case F::abs: return ieee::magnitude(x);
    case F::sign: return ieee::choose(ieee::less(0.0F, x), 1.0F, if_negative(-1.0F));
    case F::floor: return if_small(floor(x));
    case F::ceil: return if_small(ceil(x));
    case F::round: return if_small(round(x));
    case F::trunc: return if_small(trunc(x));
    case F::sqrt: return ieee::sqrt(x);
    case F::rsqrt: return ieee::divide(1.0F, ieee::sqrt(x));
    case F::reciprocal: return ieee::divide(1.0F, x);
    case F::exp: return math::exp(x);
    case F::log: return math::log(x);
    case F::sin: return math::sin(x);
    case F::cos: return math::cos(x);
    case F::tan: return math::tan(x);
    case F::asin: return math::asin(x);
    case F::acos: return math::acos(x);
    case F::atan: return math::atan(x);
    case F::sinh: return math::sinh(x);
    case F::cosh: return math::cosh(x);
    case F::asinh: return math::asinh(x);
    case F::acosh: return math::acosh(x);
    case F::atanh: return math::atanh(x);
    case F::erf: return math::erf(x);
    case F::tanh: return math::tanh(x);
    case F::sigmoid: return math::sigmoid(x);
    case F::relu: return if_negative(0.0F);
    case F::relu6: return clamped(x, 0.0F, 6.0F);
    case F::silu: return math::times_sigmoid(x, x);
    case F::gelu: return ieee::multiply(x, math::normal_distribution(x));
    case F::gelu_tanh: return gelu_with_tanh(x);
    case F::hardswish:
        return ieee::multiply(x, ieee::multiply(ieee::bounded(ieee::add(x, 3.0F), 0.0F, 6.0F), 1.0F / 6));
    case F::softplus: return math::softplus(x);
    case F::softsign: return ieee::divide(x, ieee::add(ieee::magnitude(x), 1.0F));
    case F::mish: return ieee::multiply(x, math::tanh(math::softplus(x)));
    case F::logical_not: return truth(ieee::is_zero(x));
    case F::is_nan: return truth(ieee::is_nan(x));
    case F::is_inf: return truth(!ieee::is_nan(x) && !ieee::is_finite(x));

    case F::add: return ieee::add(x, y);
    case F::sub: return ieee::subtract(x, y);
    case F::mul: return ieee::multiply(x, y);
    case F::div: return ieee::divide(x, y);
    case F::pow: return Halide::Internal::is_const(y, 2) ? ieee::multiply(x, x) : math::pow(x, y);
    case F::min: return ieee::minimum(x, y);
    case F::max: return ieee::maximum(x, y);
    case F::fmod: return truncated_remainder(x, y);
    case F::mod: return floored_remainder(x, y);
    case F::eq: return truth(ieee::equal(x, y));
    case F::lt: return truth(ieee::less(x, y));
    case F::le: return truth(ieee::at_most(x, y));
    case F::gt: return truth(ieee::less(y, x));
    case F::ge: return truth(ieee::at_most(y, x));
    case F::logical_and: return truth(!ieee::is_zero(x) && !ieee::is_zero(y));
    case F::logical_or: return truth(!ieee::is_zero(x) || !ieee::is_zero(y));
    case F::logical_xor: return truth(ieee::is_zero(x) != ieee::is_zero(y));
    case F::leaky_relu: return if_negative(ieee::multiply(x, y));
    case F::atan2: return math::atan2(x, y);
    case F::elu: return if_negative(ieee::multiply(math::expm1_of_negative(x), y));

    case F::clamp: return clamped(x, y, z);
    case F::hardsigmoid: return hard_sigmoid(x, y, z);
    case F::where: return ieee::choose(ieee::is_zero(x), z, y);
    }
    return x;
}

Expr apply_step(const ChainStep &step, std::vector<Expr> arguments) {
    if (is_integer(step.type)) {
        return apply_integer_step(step, arguments);
    }
    std::ranges::transform(arguments, arguments.begin(),
                           [](const Expr &x) { return Halide::cast<float>(x); });
    return apply_real_step(step.function, arguments);
}

Expr number(double value, DataType type) {
    return is_integer(type) ? Halide::Internal::make_const(integer_type(type), static_cast<int64_t>(value))
                            : ieee::constant(static_cast<float>(value));
}

}  // namespace

// Steps mention their arguments several times. Naming what is shared keeps the expression's size from growing
// exponentially with the chain's length.
Expr apply_chain(const Chain &chain, const Expr &start, const std::vector<Expr> &operands) {
    return chain.empty() ? start
                         : Halide::Internal::common_subexpression_elimination(
                               chain.evaluate(start, operands, number, apply_step));
}

}  // namespace tilewright
