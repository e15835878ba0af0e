#include "problem/validate_fusion.h"

#include <cmath>

#include "problem/dimensions.h"
#include "problem/operands.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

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

void check_moments(const Moments &moments, Size channels) {
    if (!channels.is_known()) {
        refuse("moments={}: needs the output's channels to be known", moments.groups);
    }
    if (moments.groups < 1 || channels % moments.groups != 0) {
        refuse("moments={}: the groups must divide the output's {} channels", moments.groups, channels);
    }
    if (!std::isfinite(moments.epsilon) || moments.epsilon < 0) {
        refuse("epsilon={}: must be finite, and not negative", moments.epsilon);
    }
}

}  // namespace

void validate_fusion(const Problem &problem) {
    if (!problem.is_fused()) {
        return;
    }
    const auto &[input_chain, upsampling, chain, moments, output_type, input_within, output_within] =
        problem.fusion();
    if (problem.layout == Layout::ascend) {
        refuse("layout=ascend: takes none of the keys that fuse other work into a convolution");
    }
    if (problem.step_operands().size() > most_step_operands) {
        refuse("input_steps and steps have too many operands; the limit is {} in all", most_step_operands);
    }
    if (output_type && output_type != DataType::f32) {
        refuse("output_dtype={}: a convolution stores its own type, or f32",
               word_for(*output_type, dtype_words));
    }
    const Dimensions sizes(problem);
    if (moments) {
        check_moments(*moments, sizes.output[1]);
    }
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
