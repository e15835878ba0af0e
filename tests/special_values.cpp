#include "tests/special_values.h"

#include <algorithm>
#include <cmath>

#include "problem/narrow_float.h"
#include "tests/fixtures.h"

namespace tilewright {

void expect_nan_and_inf_to_spread(const Problem &problem, const KernelFunctions &functions,
                                  Tolerance tolerance) {
    Operands operands = random_operands(problem, Fill::small_integers, 7);
    std::ranges::replace(operands.weight.values, 0.0F, 1.0F);
    std::vector<float> &source = operands.source.values;
    source.front() = -INFINITY;
    source[source.size() / 3] = INFINITY;
    source.back() = NAN;
    const KernelCall call(problem, functions, operands);
    call.run();
    const Reference reference(problem, operands);
    Tensor result = call.result();
    const bool transformed = tolerance == Tolerance::transform;
    for (size_t i = 0; transformed && i < result.values.size(); ++i) {
        // A transform may spread them to the rest of a tile.
        const double exact = reference.at(unflatten(static_cast<int64_t>(i), result.shape)).value;
        result.values[i] = std::isfinite(result.values[i])
                               ? result.values[i]
                               : static_cast<float>(round_to(exact, problem.dtype));
    }
    const Comparison comparison =
        compare(result, reference, problem.dtype, transformed ? Tolerance::transform : Tolerance::exact);
    EXPECT_EQ(comparison.failures, 0) << to_text(problem) << ": " << comparison.describe_failure();
}

void expect_subnormals_to_be_kept(const Problem &problem, const KernelFunctions &functions) {
    Operands operands = random_operands(problem, Fill::small_integers, 7);
    for (Tensor *tensor : {&operands.source, &operands.bias}) {
        for (float &value : tensor->values) {
            value *= from_bits(1, problem.dtype);
        }
    }
    const Tensor result = KernelCall(problem, functions, operands).fresh_result();
    const Comparison comparison =
        compare(result, Reference(problem, operands), problem.dtype, Tolerance::exact);
    EXPECT_EQ(comparison.failures, 0) << to_text(problem) << ": " << comparison.describe_failure();
    EXPECT_TRUE(std::ranges::any_of(result.values, [](float value) { return std::abs(value) > 0; }));
}

}  // namespace tilewright
