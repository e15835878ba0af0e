// The text form of a chain of steps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "problem/keys.h"
#include "problem/steps.h"

namespace tilewright {

StepFunction step_named(std::string_view word, std::string_view what = "step");

// A step's name with its type, as in `add` or `i64.add`, and one of its numbers.
std::string step_name(const ChainStep &step);
std::string number_text(double number, const ChainStep &step);

// Whether the number is a value of an integer type.
bool is_value_of(double number, DataType type);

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
