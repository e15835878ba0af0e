// The text form of a problem: `OP key=value ...`.
#pragma once

#include <string>
#include <string_view>

#include "problem/keys.h"
#include "problem/problem.h"

namespace tilewright {

// Reads the text and validates the problem.
Problem parse_problem(std::string_view text);

// Reads the text without validating it. The ranks agree with one another, but any number may be nonsense.
Problem parse_unvalidated(std::string_view text);

// Reads `key=value ...` into a blank op. `read_dynamic` gives a mark for each number that is written as a `?`
// or in braces, and the op's fields are left holding those marks.
void read_keys(std::string_view text, Op &op, const std::function<int64_t(std::string_view)> &read_dynamic,
               std::span<const GivenTensor> arguments = {});

// Returns the canonical form, with the keys in a fixed order and the defaults left out. It holds none of the
// user's own text.
std::string to_text(const Op &op);

// One `key=value` of that form, even if the value is the default.
std::string key_text(const Op &op, std::string_view name);

std::string shape_text(const Shape &shape);

}  // namespace tilewright
