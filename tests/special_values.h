// Promises that ask more of a kernel than the bounds to which `check_kernel` holds it.
#pragma once

#include "harness/check/check.h"

namespace tilewright {

// The data are small multiples of the least subnormal, so direct sums and pads must be exact.
void expect_subnormals_to_be_kept(const Problem &problem, const KernelFunctions &functions);

}  // namespace tilewright
