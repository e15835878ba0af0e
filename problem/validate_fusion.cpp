#include "problem/validate_fusion.h"

#include <algorithm>

#include "problem/dimensions.h"
#include "problem/operands.h"
#include "problem/steps_text.h"
#include "problem/validate.h"
#include "support/refusal.h"
#include "support/words.h"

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

// Winograd's guard marks the outputs that it rejects with NaN, so the mark must outlast the steps.
bool keeps_nan(const Chain &chain) {
    return chain.evaluate(
        true, std::vector<bool>(chain.operands.size()), [](float /*number*/) { return false; }, gives_nan);
}

void check_within(std::string_view key, int64_t within, Size channels) {
    if (within == 0) {
        return;
    }
    if (!channels.is_known()) {
        refuse("{}={}: needs the tensor's channels to be known", key, within);
    }
    if (within < channels || within > max_axis_extent) {
        refuse("{}={}: must be from {}, the tensor's own channels, to {}", key, within, channels,
               max_axis_extent);
    }
}

}  // namespace

void validate_fusion(const Problem &problem) {
    if (!problem.is_fused()) {
        return;
    }
    const auto &[chain, input_within, output_within] = problem.fusion();
    if (problem.layout == Layout::ascend) {
        refuse("layout=ascend: takes no steps, input_within or output_within");
    }
    if (!keeps_nan(chain)) {
        refuse("steps={}: a convolution's steps must keep NaN, which tests, pow and where may not",
               excerpt(chain_text(chain, problem.dtype)));
    }
    const Dimensions sizes(problem);
    check_within("input_within", input_within, sizes.input[1]);
    check_within("output_within", output_within, sizes.output[1]);
    for (const Operand &operand : call_operands(problem)) {
        if (surely(below(max_flat_elements, operand.elements))) {
            refuse("{} is too large; a fused convolution's tensors span at most {} elements", operand.name,
                   max_flat_elements);
        }
    }
}

}  // namespace tilewright
