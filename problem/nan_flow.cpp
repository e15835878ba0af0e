#include "problem/nan_flow.h"

#include <algorithm>

namespace tilewright {
namespace {

// Whether a step is sure to give NaN, from which of its arguments are sure to be NaN.
bool gives_nan(const ChainStep &step, const std::vector<bool> &is_nan) {
    using F = StepFunction;
    const F function = step.function;
    if (is_integer(step.type) || gives_truth(function)) {
        return false;
    }
    if (function == F::where) {
        return is_nan[1] && is_nan[2];
    }
    if (function == F::round_within) {
        return is_nan[2];
    }
    if (function == F::leaky_relu || function == F::elu) {
        return is_nan[0];
    }
    return function != F::pow && std::ranges::count(is_nan, true) > 0;
}

}  // namespace

bool keeps_nan(const Chain &chain) {
    return chain.evaluate(
        true, std::vector<bool>(chain.operands.size()), [](double, DataType) { return false; }, gives_nan);
}

}  // namespace tilewright
