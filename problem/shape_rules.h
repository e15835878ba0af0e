// The rules that a dynamic kernel checks its sizes against at run time. `validate` holds a problem's text to
// the same rules, and explains them in words.
#pragma once

#include <string_view>
#include <vector>

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

struct ShapeRule {
    Size holds;
    std::string_view status;  // The `tw_status` that the kernel returns if the rule does not hold.
};

// Returns the rules in the order in which they must be checked. They assume that each field is within its own
// range.
std::vector<ShapeRule> shape_rules(const Problem &problem);

}  // namespace tilewright
