// Promises that ask more of a kernel than the bounds to which `check_kernel` holds it.
#pragma once

#include "harness/check/check.h"

namespace tilewright {

// The data are small multiples of the least subnormal, so direct sums and pads must be exact.
void expect_subnormals_to_be_kept(const Problem &problem, const KernelFunctions &functions);

// Rounding to bf16 would carry a NaN whose fraction is all ones into the sign, and so make it a zero.
void expect_a_nan_bias_to_reach_every_output(const Problem &problem, const KernelFunctions &functions);

}  // namespace tilewright
