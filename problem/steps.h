// A chain of elementwise steps, such as `mul(channel),add(full),relu`. It is the whole of an `elementwise`
// problem, and it is what a convolution fuses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "problem/data_type.h"

namespace tilewright {

inline constexpr int most_steps = 32;
inline constexpr int most_step_operands = 8;

// clang-format off
enum class StepFunction {
    identity, neg, abs, sign, floor, ceil, round, trunc, sqrt, rsqrt, reciprocal, exp, log, sin, cos, erf,
    tanh, sigmoid, relu, relu6, silu, gelu, gelu_tanh, hardswish, softplus, softsign, mish, logical_not,
    is_nan, is_inf, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh,

    add, sub, mul, div, pow, min, max, fmod, mod, eq, lt, le, gt, ge, logical_and, logical_or,
    logical_xor, leaky_relu, elu, atan2, bit_and, bit_or, bit_xor,

    clamp, hardsigmoid, round_within, where,
};
// clang-format on

struct StepTraits {
    std::string_view word;
    StepFunction function;
    int arity;
    enum Takes { reals, integers, both } takes;
    // A test gives a truth. A cheap step takes an instruction or two, where most take dozens.
    enum Sort { ordinary, test, cheap } sort = ordinary;
};

// These are in the order of the enumeration.
inline constexpr auto step_traits = std::to_array<StepTraits>({
    {"identity", StepFunction::identity, 1, StepTraits::both, StepTraits::cheap},
    {"neg", StepFunction::neg, 1, StepTraits::both, StepTraits::cheap},
    {"abs", StepFunction::abs, 1, StepTraits::both, StepTraits::cheap},
    {"sign", StepFunction::sign, 1, StepTraits::both},
    {"floor", StepFunction::floor, 1, StepTraits::reals},
    {"ceil", StepFunction::ceil, 1, StepTraits::reals},
    {"round", StepFunction::round, 1, StepTraits::reals},
    {"trunc", StepFunction::trunc, 1, StepTraits::reals},
    {"sqrt", StepFunction::sqrt, 1, StepTraits::reals},
    {"rsqrt", StepFunction::rsqrt, 1, StepTraits::reals},
    {"reciprocal", StepFunction::reciprocal, 1, StepTraits::reals},
    {"exp", StepFunction::exp, 1, StepTraits::reals},
    {"log", StepFunction::log, 1, StepTraits::reals},
    {"sin", StepFunction::sin, 1, StepTraits::reals},
    {"cos", StepFunction::cos, 1, StepTraits::reals},
    {"erf", StepFunction::erf, 1, StepTraits::reals},
    {"tanh", StepFunction::tanh, 1, StepTraits::reals},
    {"sigmoid", StepFunction::sigmoid, 1, StepTraits::reals},
    {"relu", StepFunction::relu, 1, StepTraits::both, StepTraits::cheap},
    {"relu6", StepFunction::relu6, 1, StepTraits::reals, StepTraits::cheap},
    {"silu", StepFunction::silu, 1, StepTraits::reals},
    {"gelu", StepFunction::gelu, 1, StepTraits::reals},
    {"gelu_tanh", StepFunction::gelu_tanh, 1, StepTraits::reals},
    {"hardswish", StepFunction::hardswish, 1, StepTraits::reals, StepTraits::cheap},
    {"softplus", StepFunction::softplus, 1, StepTraits::reals},
    {"softsign", StepFunction::softsign, 1, StepTraits::reals},
    {"mish", StepFunction::mish, 1, StepTraits::reals},
    {"not", StepFunction::logical_not, 1, StepTraits::both, StepTraits::test},
    {"is_nan", StepFunction::is_nan, 1, StepTraits::reals, StepTraits::test},
    {"is_inf", StepFunction::is_inf, 1, StepTraits::reals, StepTraits::test},
    {"tan", StepFunction::tan, 1, StepTraits::reals},
    {"asin", StepFunction::asin, 1, StepTraits::reals},
    {"acos", StepFunction::acos, 1, StepTraits::reals},
    {"atan", StepFunction::atan, 1, StepTraits::reals},
    {"sinh", StepFunction::sinh, 1, StepTraits::reals},
    {"cosh", StepFunction::cosh, 1, StepTraits::reals},
    {"asinh", StepFunction::asinh, 1, StepTraits::reals},
    {"acosh", StepFunction::acosh, 1, StepTraits::reals},
    {"atanh", StepFunction::atanh, 1, StepTraits::reals},
    {"add", StepFunction::add, 2, StepTraits::both, StepTraits::cheap},
    {"sub", StepFunction::sub, 2, StepTraits::both, StepTraits::cheap},
    {"mul", StepFunction::mul, 2, StepTraits::both, StepTraits::cheap},
    {"div", StepFunction::div, 2, StepTraits::both},
    {"pow", StepFunction::pow, 2, StepTraits::both},
    {"min", StepFunction::min, 2, StepTraits::both, StepTraits::cheap},
    {"max", StepFunction::max, 2, StepTraits::both, StepTraits::cheap},
    {"fmod", StepFunction::fmod, 2, StepTraits::both},
    {"mod", StepFunction::mod, 2, StepTraits::both},
    {"eq", StepFunction::eq, 2, StepTraits::both, StepTraits::test},
    {"lt", StepFunction::lt, 2, StepTraits::both, StepTraits::test},
    {"le", StepFunction::le, 2, StepTraits::both, StepTraits::test},
    {"gt", StepFunction::gt, 2, StepTraits::both, StepTraits::test},
    {"ge", StepFunction::ge, 2, StepTraits::both, StepTraits::test},
    {"and", StepFunction::logical_and, 2, StepTraits::both, StepTraits::test},
    {"or", StepFunction::logical_or, 2, StepTraits::both, StepTraits::test},
    {"xor", StepFunction::logical_xor, 2, StepTraits::both, StepTraits::test},
    {"leaky_relu", StepFunction::leaky_relu, 2, StepTraits::reals, StepTraits::cheap},
    {"elu", StepFunction::elu, 2, StepTraits::reals},
    {"atan2", StepFunction::atan2, 2, StepTraits::reals},
    {"bit_and", StepFunction::bit_and, 2, StepTraits::integers},
    {"bit_or", StepFunction::bit_or, 2, StepTraits::integers},
    {"bit_xor", StepFunction::bit_xor, 2, StepTraits::integers},
    {"clamp", StepFunction::clamp, 3, StepTraits::both, StepTraits::cheap},
    {"hardsigmoid", StepFunction::hardsigmoid, 3, StepTraits::reals, StepTraits::cheap},
    {"round_within", StepFunction::round_within, 3, StepTraits::reals},
    {"where", StepFunction::where, 3, StepTraits::both},
});

constexpr const StepTraits &traits_of(StepFunction function) {
    return step_traits[static_cast<size_t>(function)];
}
constexpr int arity(StepFunction function) {
    return traits_of(function).arity;
}
constexpr bool gives_truth(StepFunction function) {
    return traits_of(function).sort == StepTraits::test;
}

// A double holds every whole number up to this.
inline constexpr int64_t largest_step_integer = int64_t{1} << 53;

// A tensor that one step reads. Its kind says along which of the result's axes it varies.
struct StepOperand {
    enum Kind { scalar, channel, image_channel, full, strided } kind = scalar;
    DataType type = DataType::f32;
    std::vector<int64_t> strides;  // Only a `strided` operand has them.

    bool operator==(const StepOperand &) const = default;
};

struct StepArgument {
    enum Kind { number, value, operand } kind = value;
    int index = 0;  // Value 0 is the one that the chain starts from, and value k is the result of step k.
    double constant = 0;  // It is a value of the step's type.

    bool operator==(const StepArgument &) const = default;
};

struct ChainStep {
    StepFunction function = StepFunction::identity;
    std::vector<StepArgument> arguments;

    // The step converts its arguments to this type, and its result has it, unless that is a truth. It is f32,
    // or an integer type whose arithmetic is exact and wraps around.
    DataType type = DataType::f32;

    bool operator==(const ChainStep &) const = default;
};

struct Chain {
    std::vector<ChainStep> steps;
    std::vector<StepOperand> operands;  // In the order in which the steps mention them.

    bool empty() const { return steps.empty(); }
    bool has_integer_steps() const {
        return std::ranges::any_of(steps, [](const ChainStep &step) { return is_integer(step.type); });
    }
    bool operator==(const Chain &) const = default;

    // Runs the chain on values of any kind: numbers, expressions, or facts about them.
    template <typename Value, typename Constant, typename Apply>
    Value evaluate(const Value &start, const std::vector<Value> &operand_values, const Constant &constant,
                   const Apply &apply) const {
        std::vector<Value> values = {start};
        for (const ChainStep &step : steps) {
            std::vector<Value> arguments;
            arguments.reserve(step.arguments.size());
            for (const StepArgument &argument : step.arguments) {
                arguments.push_back(argument.kind == StepArgument::number
                                        ? constant(argument.constant, step.type)
                                    : argument.kind == StepArgument::value ? values[argument.index]
                                                                           : operand_values[argument.index]);
            }
            values.push_back(apply(step, arguments));
        }
        return values.back();
    }
};

}  // namespace tilewright
