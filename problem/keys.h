// A problem's keys alone, for a caller that knows the op and some of the tensors.
#pragma once

#include <string_view>

#include "problem/problem.h"

namespace tilewright {

// Reads `key=value ...` into a problem that has its op, without validating it. Where the problem already has
// an input, a weight or a type, the text may leave that key out.
void read_keys(std::string_view text, Problem &problem);

}  // namespace tilewright
