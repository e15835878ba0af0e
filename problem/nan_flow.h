// Follows a NaN through a chain of steps.
#pragma once

#include "problem/steps.h"

namespace tilewright {

// Whether the chain is sure to give NaN when it starts from NaN. A test, a `pow` or a `where` may not.
bool keeps_nan(const Chain &chain);

}  // namespace tilewright
