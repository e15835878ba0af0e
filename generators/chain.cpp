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

// Its last place is 1, so adding it to a value below 2^22 rounds that to a whole number, with ties to even.
constexpr float middle = 0x1.8p23F;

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

// Larger numbers are whole already, and without SSE4 Halide rounds by way of a 32-bit integer.
Expr if_small(const Expr &x, const Expr &rounded) {
    return ieee::choose(ieee::less(ieee::magnitude(x), 0x1p23F), rounded, x);
}

// Quantised networks are full of this step, with small numbers for limits. It then takes four instructions.
Expr rounded_within(const Expr &x, const Expr &low, const Expr &high) {
    const auto is_small = [](const Expr &limit) {
        const std::optional<double> value = Halide::Internal::as_const_float(limit);
        return value ? std::abs(*value) < 0x1p22 : ieee::is_constant_zero(limit);
    };
    const Expr raised = ieee::choose(ieee::less(low, x), x, low);
    const Expr inside = ieee::choose(ieee::less(raised, high), raised, high);
    return is_small(low) && is_small(high) ? ieee::subtract(ieee::add(inside, middle), middle)
                                           : ieee::add(if_small(inside, round(inside)), ieee::constant(0));
}

Expr apply_real_step(StepFunction function, const std::vector<Expr> &arguments) {
    namespace math = transcendental;
    using F = StepFunction;
    const Expr &x = arguments.front();
    const Expr &y = arguments[std::min<size_t>(1, arguments.size() - 1)];
    const Expr &z = arguments.back();
    const auto if_negative = [&](const Expr &value) { return ieee::choose(ieee::less(x, 0.0F), value, x); };

    switch (function) {
    case F::identity:
    case F::bit_and:
    case F::bit_or:
    case F::bit_xor: break;
    case F::neg: return ieee::negate(x);
    case F::abs: return ieee::magnitude(x);
    case F::sign: return ieee::choose(ieee::less(0.0F, x), 1.0F, if_negative(-1.0F));
    case F::floor: return if_small(x, floor(x));
    case F::ceil: return if_small(x, ceil(x));
    case F::round: return if_small(x, round(x));
    case F::trunc: return if_small(x, trunc(x));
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
    case F::round_within: return rounded_within(x, y, z);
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

// If the chain ends as quantising does, in `round` and perhaps the addition of a byte, this makes it stop
// short of those, and gives that byte. Otherwise it gives nothing.
Expr take_rounding(Chain &chain, const std::vector<Expr> &operands) {
    auto last = chain.steps.rbegin();
    Expr zero_point = 0.0F;
    const StepArgument running = {StepArgument::value, static_cast<int>(chain.steps.size()) - 1};
    if (chain.steps.size() > 1 && last->function == StepFunction::add && !is_integer(last->type) &&
        last->arguments.front() == running) {
        const auto &[kind, index, constant] = (last++)->arguments.back();
        if (kind == StepArgument::number && constant == std::trunc(constant) &&
            std::abs(constant) <= UINT8_MAX) {
            zero_point = static_cast<float>(constant);
        } else if (kind == StepArgument::operand && is_byte_integer(chain.operands[index].type)) {
            zero_point = Halide::cast<float>(operands[index]);
        } else {
            return {};
        }
    }
    if (last->function != StepFunction::round) {
        return {};
    }
    last->function = StepFunction::identity;
    chain.steps.erase(last.base(), chain.steps.end());
    return zero_point;
}

// Gives what those steps would store, in half of their instructions. Adding `middle` moves that number's bits
// by the rounded value. The bits of any positive f32 rise with it, so a value too large for that still
// saturates.
Expr rounded_to_byte(const Expr &value, const Expr &zero_point, DataType type) {
    const Expr origin = ieee::subtract(middle, zero_point);
    const Expr sum = ieee::add(value, middle);
    Expr positive = ieee::choose(ieee::less(0.0F, sum), sum, 0.0F);
    if (type == DataType::i8) {
        positive = ieee::choose(ieee::is_nan(sum), origin, positive);
    }
    const Expr stored = Halide::reinterpret<int32_t>(positive) - Halide::reinterpret<int32_t>(origin);
    return Halide::reinterpret<uint8_t>(saturating_cast(integer_type(type), stored));
}

}  // namespace

// Steps mention their arguments several times. Naming what is shared keeps the expression's size from growing
// exponentially with the chain's length.
Expr apply_chain(const Chain &chain, const Expr &start, const std::vector<Expr> &operands) {
    return chain.empty() ? start
                         : Halide::Internal::common_subexpression_elimination(
                               chain.evaluate(start, operands, number, apply_step));
}

Expr apply_and_store(Chain chain, const Expr &start, const std::vector<Expr> &operands, DataType type,
                     const Halide::Target &target) {
    const Expr zero_point = is_byte_integer(type) && !chain.empty() ? take_rounding(chain, operands) : Expr();
    const Expr value = apply_chain(chain, start, operands);
    return zero_point.defined() ? rounded_to_byte(value, zero_point, type) : from_value(value, type, target);
}

}  // namespace tilewright
