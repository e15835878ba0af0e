// A chain of elementwise steps, such as `mul(channel),add(full),relu`. It is the whole of an `elementwise`
// problem, and it is what a convolution fuses.
#pragma once

#include <cstdint>
#include <vector>

#include "problem/data_type.h"

namespace tilewright {

inline constexpr int most_steps = 32;
inline constexpr int most_step_operands = 8;

// They are grouped by the number of their arguments, which `arity` relies on.
// clang-format off
enum class StepFunction {
    identity, neg, abs, sign, floor, ceil, round, trunc, sqrt, rsqrt, reciprocal, exp, log, sin, cos, erf,
    tanh, sigmoid, relu, relu6, silu, gelu, gelu_tanh, hardswish, softplus, softsign, mish, logical_not,
    is_nan, is_inf,

    add, sub, mul, div, pow, min, max, fmod, mod, eq, lt, le, gt, ge, logical_and, logical_or, logical_xor,
    leaky_relu, elu,

    clamp, hardsigmoid, where,
};
// clang-format on

constexpr int arity(StepFunction function) {
    return function < StepFunction::add ? 1 : function < StepFunction::clamp ? 2 : 3;
}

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
    float constant = 0;

    bool operator==(const StepArgument &) const = default;
};

struct ChainStep {
    StepFunction function = StepFunction::identity;
    std::vector<StepArgument> arguments;

    bool operator==(const ChainStep &) const = default;
};

struct Chain {
    std::vector<ChainStep> steps;
    std::vector<StepOperand> operands;  // In the order in which the steps mention them.

    bool empty() const { return steps.empty(); }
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
                arguments.push_back(argument.kind == StepArgument::number  ? constant(argument.constant)
                                    : argument.kind == StepArgument::value ? values[argument.index]
                                                                           : operand_values[argument.index]);
            }
            values.push_back(apply(step.function, arguments));
        }
        return values.back();
    }
};

}  // namespace tilewright
