#pragma once

#include "harness/check/check.h"

namespace tilewright {

void expect_nan_and_inf_to_spread(const Problem &problem, const KernelFunctions &functions,
                                  Tolerance tolerance);

// For direct sums and pads, which must then be exact.
void expect_subnormals_to_be_kept(const Problem &problem, const KernelFunctions &functions);

}  // namespace tilewright
