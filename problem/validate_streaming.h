#pragma once

#include "problem/problem.h"

namespace tilewright {

// This is the part of `validate` that concerns the streaming ops. The problem has no `?`.
void validate_streaming(const Problem &problem);

}  // namespace tilewright
