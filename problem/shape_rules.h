// What a generated kernel checks of the numbers that it is given. `validate` holds a problem's text to the
// same rules, in words.
#pragma once

#include <string_view>
#include <vector>

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

struct ShapeRule {
    Size holds;
    std::string_view status;  // The `tw_status` if it does not.
};

// In order. They take each field to be in its range.
std::vector<ShapeRule> shape_rules(const Problem &problem);

}  // namespace tilewright
