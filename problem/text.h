// The text form of a problem: `OP key=value ...`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "problem/problem.h"

namespace tilewright {

// Reads the text and validates the problem.
Problem parse_problem(std::string_view text);

// Reads the text without validating it. The ranks agree with one another, but any number may be nonsense.
Problem parse_unvalidated(std::string_view text);

// Reads `1x2x3`, `1,2,3` or `(1, 2, 3)`.
std::vector<int64_t> parse_integers(std::string_view text);

// Returns the canonical form, with the keys in a fixed order and the defaults left out. It holds none of the
// user's own text.
std::string to_text(const Problem &problem);

// The numbers of one key, each as the canonical form has it.
std::vector<std::string> words_of(const Problem &problem, Slot::Key key);

std::string shape_text(const Shape &shape);
std::string per_axis_text(const std::vector<int64_t> &values);
std::string padding_text(const Problem &problem);

}  // namespace tilewright
