#pragma once

#include "problem/problem.h"

namespace tilewright {

// This is the part of `validate` that concerns a convolution's `Fusion`. The rest of the problem is valid.
void validate_fusion(const Problem &problem);

}  // namespace tilewright
