// Holds a kernel to the numeric promises of docs/numerics.md.
#pragma once

#include <string>

#include "harness/check/compare.h"
#include "harness/check/loaded_kernel.h"

namespace tilewright {

// Why a convolution's moments or its bias gradient are wrong; empty if they are right. Only a bias gradient
// is held to the tolerance.
std::string second_result_failure(const Convolution &convolution, const Operands &operands,
                                  const Tensor &result, const Tensor &second, Tolerance tolerance);

// Why the call's bias gradient is wrong; empty if it is right, or if the problem has none.
std::string bias_gradient_failure(const KernelCall &call, const Problem &problem, const Operands &operands,
                                  Tolerance tolerance = Tolerance::summation);

struct CheckReport {
    std::string failure;  // Empty if the kernel passed.
    Comparison errors;    // On normal data, as is the next.
    std::string digest;   // Of the result's bytes.
};

// Tries each of the fills of fills.h, and then whether one image can change another. Results start as NaN,
// each tensor meets a guard page at either end in turn, and one thread must give the same bits as all.
CheckReport check_kernel(const Problem &problem, const KernelFunctions &functions, const Promise &promise,
                         uint64_t seed = 1);

using LoadAtSizes = std::function<KernelFunctions(const Problem &)>;

// The same at the typical sizes, whose report it gives; and for a dynamic problem, at several others.
CheckReport check_at_each_size(const Problem &problem, const LoadAtSizes &load, const Promise &promise,
                               uint64_t seed = 1);

}  // namespace tilewright
