#include "problem/validate.h"

#include <algorithm>
#include <cmath>

#include "problem/dynamic.h"
#include "problem/layout.h"
#include "problem/narrow_float.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/validate_fusion.h"
#include "problem/validate_streaming.h"
#include "problem/vocabulary.h"
#include "support/integers.h"

namespace tilewright {
namespace {

void check_extents(std::string_view key, const Shape &shape) {
    check_range(key, shape_text(shape), shape, 1);
}

void check_size(std::string_view key, const Shape &shape, const TensorLayout &layout, int64_t most_elements) {
    if (layout.elements > most_elements) {
        refuse("{}={}: too large; a tensor holds at most {} elements", key, shape_text(shape), most_elements);
    }
}

// Refuses padding that reaches further beyond an axis, or crops more of it, than its mode allows.
void check_padding_fits(const Problem &problem, const Padding &padding, int64_t extent) {
    const std::string setting = "padding=" + padding_text(problem);
    const int64_t widest = std::max(padding.begin, padding.end);
    if (std::max(widest, -std::min(padding.begin, padding.end)) > max_axis_extent ||
        padding.begin + extent + padding.end > max_axis_extent) {
        refuse("{}: too large; a padded axis holds at most {} elements", setting, max_axis_extent);
    }
    const int64_t kept = extent + std::min<int64_t>(padding.begin, 0) + std::min<int64_t>(padding.end, 0);
    if (padding.begin + extent + padding.end < 1 || (problem.mode == PadMode::constant && kept < 0)) {
        refuse("{}: crops away a whole axis of {}", setting, extent);
    }
    if (problem.mode == PadMode::reflect && widest >= extent) {
        refuse("{}: a reflect pad must be smaller than its axis, which is {}", setting, extent);
    }
    if (problem.mode == PadMode::symmetric && widest > extent) {
        refuse("{}: a symmetric pad must be no wider than its axis, which is {}", setting, extent);
    }
    if (problem.mode == PadMode::circular && widest > kept) {
        refuse("{}: a circular pad must be no wider than its axis, which is {}{}", setting,
               std::max<int64_t>(kept, 0), kept < extent ? " after cropping" : "");
    }
}

void check_pad(const Problem &problem) {
    for (size_t i = 0; i < problem.input.size(); ++i) {
        check_padding_fits(problem, problem.padding[i], problem.input[i]);
    }
    if (problem.value != 0 && problem.mode != PadMode::constant) {
        refuse("value={}: only mode=constant fills with a value", problem.value);
    }
    if (std::isfinite(problem.value) && std::isinf(round_to(problem.value, problem.dtype))) {
        refuse("value={}: overflows {}", problem.value, word_for(problem.dtype, dtype_words));
    }
}

void check_channels(const Problem &problem) {
    const int64_t channels = problem.input[1];
    if (channels % problem.groups != 0) {
        refuse("groups={}: does not divide the input's {} channels", problem.groups, channels);
    }
    const bool transposed = problem.op == Op::conv_transpose;
    const int64_t expected = transposed ? channels : channels / problem.groups;
    if (problem.weight[transposed ? 0 : 1] != expected) {
        refuse("weight={}: its {} axis must be {}, the input's channels{}", shape_text(problem.weight),
               transposed ? "first" : "second", expected, expected == channels ? "" : " per group");
    }
    if (problem.weight[0] % problem.groups != 0) {
        refuse("groups={}: does not divide the weight's {} output channels", problem.groups,
               problem.weight[0]);
    }
}

void check_conv_axis(const Problem &problem, const ConvAxis &axis) {
    check_range("padding", padding_text(problem), std::array{axis.padding.begin, axis.padding.end}, 0);
    if (problem.op != Op::conv_transpose) {
        check_padding_fits(problem, axis.padding, axis.input);
        if (axis.window() > axis.padded_input()) {
            refuse("weight={}: the kernel spans {}{}, which is larger than the padded input of {}",
                   shape_text(problem.weight), axis.window(), axis.dilation > 1 ? " with its dilation" : "",
                   axis.padded_input());
        }
        return;
    }
    if (axis.output_padding >= std::max(axis.stride, axis.dilation)) {
        refuse("output_padding={}: must be smaller than the stride or the dilation",
               per_axis_text(problem.output_padding));
    }
    const int64_t extent = transposed_output_extent(axis);
    if (extent < 1) {
        refuse("padding={}: leaves an output extent of {}", padding_text(problem), extent);
    }
    if (axis.padding.begin + extent + axis.padding.end > max_axis_extent) {
        refuse("stride={} dilation={}: too large; a padded axis holds at most {} elements",
               per_axis_text(problem.stride), per_axis_text(problem.dilation), max_axis_extent);
    }
}

void check_convolution(const Problem &problem) {
    check_extents("weight", problem.weight);
    check_range("stride", per_axis_text(problem.stride), problem.stride, 1);
    check_range("dilation", per_axis_text(problem.dilation), problem.dilation, 1);
    check_range("output_padding", per_axis_text(problem.output_padding), problem.output_padding, 0);
    const std::vector<int64_t> &factors = problem.fusion().upsampling;
    for (size_t i = 0; i < factors.size(); ++i) {
        check_range("upsample", per_axis_text(factors),
                    std::array{factors[i], saturating_multiply(factors[i], problem.input[i + 2])}, 1);
    }
    check_range("groups", fmt::to_string(problem.groups), std::array{problem.groups}, 1);
    check_channels(problem);
    if (problem.mode != PadMode::constant && problem.op == Op::conv_transpose) {
        refuse("padding_mode={}: conv_transpose pads with zeros only",
               word_for(problem.mode, padding_mode_words));
    }
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        check_conv_axis(problem, problem.axis(i));
    }
}

void check_layout_and_math(const Problem &problem) {
    if (problem.layout == Layout::channels_last && problem.input.size() < 3) {
        refuse("layout=channels_last: needs 3 or more axes, and input={} has {}", shape_text(problem.input),
               problem.input.size());
    }
    if (!is_floating(problem.dtype) && !problem.is_streaming()) {
        refuse("dtype={}: {} takes f32, f16 or bf16", word_for(problem.dtype, dtype_words),
               word_for(problem.op, op_words));
    }
    if (problem.layout == Layout::ascend && !problem.is_convolution()) {
        refuse("layout=ascend: applies to convolutions only");
    }
    if (problem.output_layout &&
        (problem.layout == Layout::ascend || problem.output_layout == Layout::ascend)) {
        refuse("output_layout: changes between channels_first and channels_last only");
    }
    if (problem.math == Math::hf32 && !problem.is_convolution()) {
        refuse("math=hf32: applies to convolutions only");
    }
    if (problem.math == Math::hf32 && problem.dtype != DataType::f32) {
        refuse("math=hf32: needs dtype=f32, not {}", word_for(problem.dtype, dtype_words));
    }
}

}  // namespace

void check_range(std::string_view key, std::string_view text, std::span<const int64_t> values,
                 int64_t least) {
    for (const int64_t value : values) {
        if (value < least) {
            refuse("{}={}: must {}", key, text, least == 1 ? "be positive" : "not be negative");
        }
        if (value > max_axis_extent) {
            refuse("{}={}: {} is too large; the limit is {}", key, text, value, max_axis_extent);
        }
    }
}

void validate(const Problem &problem, int64_t most_elements) {
    if (problem.is_dynamic()) {
        validate(typical(problem), max_flat_elements);
        validate_fusion(problem);
        return;
    }
    check_layout_and_math(problem);
    check_extents("input", problem.input);
    if (problem.is_streaming()) {
        validate_streaming(problem);
        return;
    }
    check_size("input", problem.input, tensor_layout(sizes_of(problem.input), problem.layout, problem.dtype),
               most_elements);
    if (problem.is_pad()) {
        check_pad(problem);
    } else {
        check_convolution(problem);
        check_size("weight", problem.weight, weight_layout(problem),
                   most_elements == most_planned_elements ? most_elements : max_flat_elements);
    }
    const Shape output = output_shape(problem);
    check_extents("output", output);
    check_size("output", output, tensor_layout(sizes_of(output), problem.layout_of_output(), problem.dtype),
               most_elements);
    validate_fusion(problem);
}

}  // namespace tilewright
