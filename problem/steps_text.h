// The text form of a chain of steps.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "problem/steps.h"

namespace tilewright {

// An operand that names no type has `type`.
Chain parse_chain(std::string_view text, DataType type);

// `strides` holds the words for the strides of all its strided operands, in order.
std::string chain_text(const Chain &chain, DataType type, std::span<const std::string> strides = {});

// One entry of a list such as `relu,add(full),clamp(0,6)`.
struct WrittenCall {
    std::string_view name;
    std::vector<std::string_view> arguments;
};
std::vector<WrittenCall> parse_calls(std::string_view text);

}  // namespace tilewright
