#include "tests/special_values.h"

#include <algorithm>
#include <cmath>

#include "problem/narrow_float.h"
#include "tests/fixtures.h"

namespace tilewright {

void expect_subnormals_to_be_kept(const Problem &problem, const KernelFunctions &functions) {
    Operands operands = random_operands(problem, Fill::small_integers, 7);
    for (Tensor *tensor : {&operands.source, &operands.bias}) {
        for (float &value : tensor->values) {
            value *= from_bits(1, problem->dtype);
        }
    }
    const Tensor result = KernelCall(problem, functions, operands).fresh_result();
    const Comparison comparison =
        compare(result, Reference(problem, operands), problem->dtype, Tolerance::exact);
    EXPECT_EQ(comparison.failures, 0) << to_text(problem) << ": " << comparison.describe_failure();
    EXPECT_TRUE(std::ranges::any_of(result.values, [](float value) { return std::abs(value) > 0; }));
}

void expect_a_nan_bias_to_reach_every_output(const Problem &problem, const KernelFunctions &functions) {
    Operands operands = random_operands(problem, Fill::small_integers, 7);
    std::ranges::fill(operands.bias.values, from_bits(0x7fffffff, DataType::f32));
    const Tensor result = KernelCall(problem, functions, operands).fresh_result();
    EXPECT_TRUE(std::ranges::all_of(result.values, [](float value) { return std::isnan(value); }))
        << to_text(problem);
}

}  // namespace tilewright
