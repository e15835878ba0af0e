#include "problem/shape_rules.h"

#include "problem/dimensions.h"
#include "problem/layout.h"
#include "problem/operands.h"
#include "problem/shapes.h"
#include "problem/streaming_sizes.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

void add_padding_rules(std::vector<ShapeRule> &rules, Size extent, BasicPadding<Size> padding, PadMode mode) {
    const auto [before, after] = padding;
    const Size widest = greater(before, after);
    const Size kept = extent + lesser(before, 0) + lesser(after, 0);
    rules.push_back({at_most(before + extent + after, max_axis_extent), "TW_TOO_LARGE"});
    const Size fits = mode == PadMode::constant    ? at_most(0, kept)
                      : mode == PadMode::reflect   ? below(widest, extent)
                      : mode == PadMode::symmetric ? at_most(widest, extent)
                      : mode == PadMode::circular  ? at_most(widest, kept)
                                                   : Size(1);
    rules.push_back({below(0, before + extent + after) * fits, "TW_BAD_PADDING"});
}

void add_convolution_rules(std::vector<ShapeRule> &rules, const Problem &problem, const Dimensions &sizes) {
    const bool transposed = problem.op == Op::conv_transpose;
    rules.push_back({equal(sizes.weight[0] % sizes.groups, 0) *
                         equal(sizes.input[1], transposed ? sizes.weight[0] : sizes.weight[1] * sizes.groups),
                     "TW_BAD_CHANNELS"});
    for (const SizedAxis &axis : sizes.axes) {
        if (!transposed) {
            add_padding_rules(rules, axis.input, axis.padding, problem.mode);
            rules.push_back({at_most(axis.window(), axis.padded_input()), "TW_BAD_WINDOW"});
            continue;
        }
        const Size extent = transposed_output_extent(axis);
        rules.push_back({at_most(axis.input, max_axis_extent), "TW_TOO_LARGE"});
        rules.push_back({below(axis.output_padding, greater(axis.stride, axis.dilation)) * below(0, extent),
                         "TW_BAD_PADDING"});
        rules.push_back(
            {at_most(axis.padding.begin + extent + axis.padding.end, max_axis_extent), "TW_TOO_LARGE"});
    }
    rules.push_back({at_most(weight_layout(problem).elements, max_flat_elements) *
                         at_most(sizes.output[1], max_axis_extent),
                     "TW_TOO_LARGE"});
}

void add_pool_rules(std::vector<ShapeRule> &rules, const Pool &pool, const Sizes &input) {
    for (size_t i = 0; i < pool.axes.size(); ++i) {
        const PoolAxis &axis = pool.axes[i];
        rules.push_back({below(0, pooled_extent(input[i + 2], axis, pool.ceil_mode)), "TW_BAD_WINDOW"});
        rules.push_back(
            {at_most(input[i + 2] + axis.padding_begin + axis.padding_end, max_axis_extent), "TW_TOO_LARGE"});
    }
}

}  // namespace

std::vector<ShapeRule> shape_rules(const Problem &problem) {
    const Dimensions sizes(problem);
    std::vector<ShapeRule> rules;
    for (size_t i = 0; i < sizes.input.size() && problem.is_pad(); ++i) {
        add_padding_rules(rules, sizes.input[i], sizes.padding[i], problem.mode);
    }
    if (problem.is_convolution()) {
        add_convolution_rules(rules, problem, sizes);
    }
    if (const auto *pool = std::get_if<Pool>(&problem.details)) {
        add_pool_rules(rules, *pool, sizes.input);
    }
    for (const Operand &operand : call_operands(problem)) {
        rules.push_back({at_most(greater(operand.elements, product_of(operand.shape)), max_flat_elements),
                         "TW_TOO_LARGE"});
    }
    return rules;
}

}  // namespace tilewright
