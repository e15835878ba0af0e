#include "problem/nan_flow.h"

#include <algorithm>

namespace tilewright {
namespace {

// Whether a step is sure to give NaN, from which of its arguments are sure to be NaN.
bool gives_nan(StepFunction function, const std::vector<bool> &is_nan) {
    using F = StepFunction;
    if (function == F::where) {
        return is_nan[1] && is_nan[2];
    }
    if (function == F::leaky_relu || function == F::elu) {
        return is_nan[0];
    }
    const bool is_test = (function >= F::logical_not && function <= F::is_inf) ||
                         (function >= F::eq && function <= F::logical_xor);
    return !is_test && function != F::pow && std::ranges::count(is_nan, true) > 0;
}

}  // namespace

bool keeps_nan(const Chain &chain) {
    return chain.evaluate(
        true, std::vector<bool>(chain.operands.size()), [](float /*number*/) { return false; }, gives_nan);
}

}  // namespace tilewright
