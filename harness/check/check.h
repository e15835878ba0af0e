// Holds a kernel to the numeric promises of docs/numerics.md.
#pragma once

#include <string>

#include "harness/check/loaded_kernel.h"
#include "harness/check/reference.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

struct Comparison {
    int64_t compared = 0;
    int64_t failures = 0;

    // The element whose error is the largest share of its bound.
    double worst_share = 0;
    std::vector<int64_t> worst_index;
    double worst_value = 0;
    double worst_expected = 0;

    // Of the elements that are finite.
    double largest_error = 0;
    double squared_errors = 0;

    double rms_error() const;
    void add(const std::vector<int64_t> &index, double value, double expected, double share);
    std::string describe_failure() const;
};

enum class Tolerance {
    exact,
    summation,  // That of an f32 sum in any order, then one rounding.
    transform,  // That of `math=fast`, scaled to the data. NaN and Inf may stand for each other.
};

// The tightest that a plan's kernel must meet on real data.
Tolerance tolerance_of(const Plan &plan);

Comparison compare(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance);

// The reference is far slower than what it checks. So of a large result on unit-normal data, this takes an
// even sample, and every other element that is not finite or not close to another kernel's, the `witness`.
Comparison compare_sample(const Tensor &result, const Reference &reference, const Problem &problem,
                          Tolerance tolerance, const Tensor *witness = nullptr);

// Compares two results of the same operands, say ours and a chip's. Either may be off by the bound.
Comparison compare_results(const Tensor &result, const Tensor &expected, const Reference &reference,
                           DataType type, Tolerance tolerance);

// Why the call's bias gradient is wrong; empty if it is right, or if the problem has none.
std::string bias_gradient_failure(const KernelCall &call, const Problem &problem, const Operands &operands,
                                  Tolerance tolerance = Tolerance::summation);

struct CheckReport {
    std::string failure;  // Empty if the kernel passed.
    Comparison errors;    // On normal data, as is the next.
    std::string digest;   // Of the result's bytes.
};

// Small integers must come out exactly unless they are transformed, and normal data within the bound. Results
// start as NaN, each tensor meets a guard page at either end in turn, and one thread must give the same bits
// as all.
CheckReport check_kernel(const Problem &problem, const KernelFunctions &functions, Tolerance tolerance,
                         uint64_t seed = 1);

// The same at the typical sizes, whose report it gives; and for a dynamic problem, at several others.
CheckReport check_at_each_size(const Problem &problem,
                               const std::function<KernelFunctions(const Problem &)> &load,
                               Tolerance tolerance, uint64_t seed = 1);

}  // namespace tilewright
