// The text form of a chain of steps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "problem/keys.h"
#include "problem/steps.h"

namespace tilewright {

inline constexpr auto step_words = std::to_array<Spelling<StepFunction>>({
    {"identity", StepFunction::identity},
    {"neg", StepFunction::neg},
    {"abs", StepFunction::abs},
    {"sign", StepFunction::sign},
    {"floor", StepFunction::floor},
    {"ceil", StepFunction::ceil},
    {"round", StepFunction::round},
    {"trunc", StepFunction::trunc},
    {"sqrt", StepFunction::sqrt},
    {"rsqrt", StepFunction::rsqrt},
    {"reciprocal", StepFunction::reciprocal},
    {"exp", StepFunction::exp},
    {"log", StepFunction::log},
    {"sin", StepFunction::sin},
    {"cos", StepFunction::cos},
    {"erf", StepFunction::erf},
    {"tanh", StepFunction::tanh},
    {"sigmoid", StepFunction::sigmoid},
    {"relu", StepFunction::relu},
    {"relu6", StepFunction::relu6},
    {"silu", StepFunction::silu},
    {"gelu", StepFunction::gelu},
    {"gelu_tanh", StepFunction::gelu_tanh},
    {"hardswish", StepFunction::hardswish},
    {"softplus", StepFunction::softplus},
    {"softsign", StepFunction::softsign},
    {"mish", StepFunction::mish},
    {"not", StepFunction::logical_not},
    {"is_nan", StepFunction::is_nan},
    {"is_inf", StepFunction::is_inf},
    {"add", StepFunction::add},
    {"sub", StepFunction::sub},
    {"mul", StepFunction::mul},
    {"div", StepFunction::div},
    {"pow", StepFunction::pow},
    {"min", StepFunction::min},
    {"max", StepFunction::max},
    {"fmod", StepFunction::fmod},
    {"mod", StepFunction::mod},
    {"eq", StepFunction::eq},
    {"lt", StepFunction::lt},
    {"le", StepFunction::le},
    {"gt", StepFunction::gt},
    {"ge", StepFunction::ge},
    {"and", StepFunction::logical_and},
    {"or", StepFunction::logical_or},
    {"xor", StepFunction::logical_xor},
    {"leaky_relu", StepFunction::leaky_relu},
    {"elu", StepFunction::elu},
    {"clamp", StepFunction::clamp},
    {"hardsigmoid", StepFunction::hardsigmoid},
    {"where", StepFunction::where},
});

// An operand that names no type has `type`. The numbers of its strides pass through `keys`.
Chain parse_chain(std::string_view text, DataType type, Keys &keys);
std::string chain_text(const Chain &chain, DataType type, const Keys &keys);

// One entry of a list such as `relu,add(full),clamp(0,6)`.
struct WrittenCall {
    std::string_view name;
    std::vector<std::string_view> arguments;
};
std::vector<WrittenCall> parse_calls(std::string_view text);

}  // namespace tilewright
