#include "schedules/tiling/plan/contraction.h"

#include <algorithm>
#include <cmath>

#include "problem/dimensions.h"
#include "problem/layout.h"
#include "problem/shapes.h"
#include "problem/validate.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/k_packing.h"
#include "schedules/tiling/plan/merged_rows.h"

namespace tilewright {
namespace {

// Whether any of the first `windows` windows has a tap in the `extent` elements that follow the padding.
bool any_tap_inside(const SizedAxis &conv, Size windows, Size extent) {
    if (!(windows + extent).is_known()) {
        return true;
    }
    for (int64_t tap = 0; tap < conv.kernel; ++tap) {
        const int64_t offset = tap * conv.dilation - conv.padding.begin;
        const int64_t first = greater(ceil_div(-offset, conv.stride), 0);
        if (first < windows && first * conv.stride + offset < extent) {
            return true;
        }
    }
    return false;
}

ProductAxis forward_axis(const SizedAxis &conv) {
    ProductAxis axis;
    axis.source_extent = conv.input;
    axis.result_extent = axis.positions = greater(conv_output_extent(conv), 1);
    axis.taps = axis.kernel = conv.kernel;
    axis.position_step = axis.positions.is(1) ? Size(1) : conv.stride;
    axis.tap_step = axis.dilation = conv.kernel.is(1) ? Size(1) : conv.dilation;
    axis.padding = conv.padding.begin;
    axis.reads_padding = may_be(axis.padding) ||
                         (may_be(conv.padding.end) &&
                          may_be(below(conv.input, (axis.positions - 1) * conv.stride + conv.window())));
    axis.reads_source = any_tap_inside(conv, axis.positions, conv.input);
    return axis;
}

ProductAxis transposed_axis(const SizedAxis &conv, Convolution::Kind kind) {
    ProductAxis axis;
    axis.transposed = true;
    axis.source_extent = kind == Convolution::transpose ? conv.input : greater(conv_output_extent(conv), 1);
    axis.result_extent =
        kind == Convolution::transpose ? greater(transposed_output_extent(conv), 1) : conv.input;
    axis.kernel = conv.kernel;
    axis.dilation = conv.kernel.is(1) ? Size(1) : conv.dilation;
    axis.padding = conv.padding.begin;
    // The stride means nothing to a source of one element, so take the one that leaves each phase one tap.
    axis.result_step = axis.source_extent.is(1) ? conv.window() : conv.stride;

    const Size common = gcd(axis.result_step, axis.dilation);
    axis.kernel_step = ceil_div(axis.result_step, common);
    axis.tap_step = ceil_div(axis.dilation, common);
    axis.taps = ceil_div(axis.kernel, axis.kernel_step);
    axis.phases =
        axis.result_extent.is_known() ? lesser(axis.result_step, axis.result_extent) : axis.result_step;
    axis.positions = ceil_div(axis.result_extent, axis.result_step);
    const bool may_leave_a_remainder =
        kind == Convolution::transpose ? may_be(conv.output_padding) : !conv.stride.is(1);
    axis.reads_padding = may_be(axis.padding) || may_be(below(axis.result_step, conv.window())) ||
                         (may_leave_a_remainder && may_be(below(axis.source_extent, axis.positions)));
    axis.reads_source = !conv.window().is_known() || !(conv.stride + axis.padding).is_known() ||
                        any_tap_inside(conv, axis.source_extent, axis.result_extent);
    return axis;
}

ProductAxis product_axis(const SizedAxis &conv, Convolution::Kind kind) {
    ProductAxis axis = kind == Convolution::forward || kind == Convolution::grad_weight
                           ? forward_axis(conv)
                           : transposed_axis(conv, kind);
    axis.kernel_taps = axis.taps;
    return axis;
}

constexpr int64_t costly_step_instructions = 16;

int64_t conversion_instructions(DataType type) {
    return type == DataType::f32 ? 0 : 2;
}

int64_t instructions_of(const Chain &chain) {
    int64_t count = 0;
    for (const StepOperand &operand : chain.operands) {
        count += 1 + conversion_instructions(operand.type);
    }
    for (const ChainStep &step : chain.steps) {
        const bool rounds =
            step.function == StepFunction::round || step.function == StepFunction::round_within;
        count += traits_of(step.function).sort != StepTraits::ordinary ? 1
                 : rounds || step.function == StepFunction::div        ? 4
                                                                       : costly_step_instructions;
    }
    return count;
}

}  // namespace

ProductAxis transformed(ProductAxis axis, int64_t outputs) {
    if (outputs > 1) {
        const Size span = outputs * axis.tap_step;
        axis.reads_padding |= may_be(axis.positions % span) || may_be(axis.taps % axis.position_step);
        axis.outputs = outputs;
        axis.spacing = axis.tap_step;
        axis.kernel_taps = ceil_div(axis.taps, axis.position_step);
        axis.taps = axis.position_step;
        axis.positions =
            greater(axis.positions / span * axis.spacing + lesser(axis.positions % span, axis.spacing), 1);
    }
    return axis;
}

Size longest_direct_sum(const Contraction &product) {
    constexpr int64_t always_short_enough = 32;
    constexpr int64_t longest_of_all = 4096;
    const Size positions = product.planes() * product.height.positions * product.width.positions;
    if (positions.is_known()) {
        const double root = std::sqrt(static_cast<double>(int64_t{positions}));
        return std::clamp(static_cast<int64_t>(4 * root), always_short_enough, longest_of_all);
    }
    // A formula has no square root, so it takes the power of two below.
    Size longest = always_short_enough;
    for (int64_t length = 2 * always_short_enough; length <= longest_of_all; length *= 2) {
        longest = choose(at_most(length / 4 * (length / 4), positions), length, longest);
    }
    return longest;
}

bool Contraction::has_disjoint_windows() const {
    const auto is_disjoint = [](const ProductAxis &axis) {
        return !axis.reads_padding && (axis.taps - 1) * axis.tap_step < axis.position_step;
    };
    return is_disjoint(height) && is_disjoint(width_in_k.value_or(width));
}

Size Contraction::live_depth_taps() const {
    const Size within_source = ceil_div(depth.source_extent, depth.tap_step);
    return pads_with_zeros && !depth.is_transformed() && within_source.is_known()
               ? lesser(depth.taps, within_source)
               : depth.taps;
}

bool can_put_phases_in_n(const Convolution &problem) {
    const Dimensions sizes(problem);
    const ProductAxis width = product_axis(sizes.axes[2], problem.kind);
    const Size channels = sizes.result[1];
    const bool rows_are_dense = problem.layout_of_result() == Layout::channels_last ||
                                (problem.layout_of_result() == Layout::channels_first && channels.is(1));
    return (width.phases * channels + width.padding).is_known() && width.phases > 1 && width.dilation.is(1) &&
           width.phases_are_full() && sizes.groups.is(1) && rows_are_dense &&
           (width.result_extent * channels).least() <= max_axis_extent;
}

Contraction make_contraction(const Convolution &problem, const ConvolutionPlan &plan) {
    if (plan.merge_rows && can_merge_rows(problem)) {
        return make_contraction(with_merged_rows(problem), plan);
    }
    const Dimensions sizes(problem);
    Contraction product;
    product.depth = product_axis(sizes.axes[0], problem.kind);
    product.height = product_axis(sizes.axes[1], problem.kind);
    product.width = product_axis(sizes.axes[2], problem.kind);
    product.images = sizes.input[0];
    product.groups = sizes.groups;
    const Size rows = ceil_div(sizes.weight[0], sizes.groups);
    product.source_channels = problem.is_transposed() ? rows : sizes.weight[1];
    if (const int64_t k = plan.arithmetic.k_per_instruction; k > 1) {
        if (may_be(product.source_channels % k) && has_dense_window_rows(problem)) {
            product.width_in_k = product.width;
            product.source_channels = product.source_channels * product.width.taps;
            product.width = product_axis({.input = product.width.positions}, Convolution::forward);
        }
        product.spare_channels = round_up(product.source_channels, k) - product.source_channels;
        product.source_channels = ceil_div(product.source_channels, k);
    }
    product.is_exact = plan.arithmetic.is_exact();
    product.result_channels = problem.is_transposed() ? sizes.weight[1] : rows;
    product.result_element_bytes = element_bytes(problem.result_type());
    product.source_element_bytes = element_bytes(problem.dtype) * plan.arithmetic.k_per_instruction;
    // The input's steps widen it for themselves, and round their result to its type, which counts twice.
    const Chain &input_chain = problem.fusion.input_chain;
    product.widening_instructions = conversion_instructions(problem.dtype);
    product.source_step_instructions =
        input_chain.empty() ? 0 : instructions_of(input_chain) + 3 * product.widening_instructions;
    product.result_step_instructions =
        instructions_of(problem.fusion.chain) + 2 * conversion_instructions(problem.result_type()) +
        (problem.activation == Activation::silu ? costly_step_instructions : 0);
    product.pads_with_zeros = problem.is_transposed() || problem.mode == PadMode::constant;
    product.sums_positions = problem.is_weight_gradient();
    product.is_dynamic = problem.is_dynamic();
    product.is_width_guessed = is_dynamic(problem, problem.input.back()) &&
                               !problem.dynamic.at(slot_of(problem, problem.input.back()));
    product.source_is_planar =
        problem.layout_of_source() == Layout::channels_first && source_layout(problem).is_planar();
    product.result_is_planar =
        problem.layout_of_result() == Layout::channels_first && result_layout(problem).is_planar();

    if (plan.is_border_pass()) {
        const Size taps = product_of({sizes.weight.begin() + 2, sizes.weight.end()});
        product.depth = product_axis({}, Convolution::forward);
        product.depth.taps = product.depth.kernel_taps = product.depth.kernel = product.depth.source_extent =
            taps;
        product.height = {};
        product.width =
            product_axis({.input = greater(Border(problem, plan).positions(), 1)}, Convolution::forward);
    } else {
        product.task_sides = sizes.task_sides;
    }
    if (plan.has_phases_in_n) {
        // Phases share a window only if the padding is whole strides. The rest of it shifts the result.
        ProductAxis &width = product.width;
        product.phases_in_n = width.result_step;
        width.phases = 1;
        width.result_shift = width.padding % width.result_step;
        width.padding = width.padding - width.result_shift;
        width.positions = ceil_div(width.result_extent + width.result_shift, width.result_step);
    }
    product.depth = transformed(product.depth, plan.transform.planes);
    product.height = transformed(product.height, plan.transform.rows);
    product.width = transformed(product.width, plan.transform.columns);
    if (problem.kind == Convolution::grad_input && problem.mode != PadMode::constant &&
        !plan.is_border_pass()) {
        const Border border(problem, plan);
        product.border_positions = border.positions();
        const std::array axes = {&product.depth, &product.height, &product.width};
        for (size_t i = 0; i < axes.size(); ++i) {
            axes[i]->absorbed_mode = border.axes[i].is_absorbed ? problem.mode : PadMode::constant;
        }
    }
    product.n = product.result_channels * product.phases_in_n;
    product.sets = product.groups;
    if (plan.algorithm == Algorithm::depthwise) {
        std::swap(product.n, product.sets);
    }
    return product;
}

}  // namespace tilewright
