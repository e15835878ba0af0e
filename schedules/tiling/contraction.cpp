#include "schedules/tiling/contraction.h"

#include <algorithm>
#include <numeric>

#include "problem/integers.h"
#include "problem/layout.h"
#include "problem/shapes.h"
#include "schedules/tiling/rim.h"

namespace tilewright {
namespace {

// Whether any of so many windows has a tap in the `extent` elements that follow the padding.
bool any_tap_inside(const ConvAxis &conv, int64_t windows, int64_t extent) {
    for (int64_t tap = 0; tap < conv.kernel; ++tap) {
        const int64_t offset = tap * conv.dilation - conv.padding.begin;
        const int64_t first = std::max<int64_t>(ceil_div(-offset, conv.stride), 0);
        if (first < windows && first * conv.stride + offset < extent) {
            return true;
        }
    }
    return false;
}

ProductAxis forward_axis(const ConvAxis &conv) {
    ProductAxis axis;
    axis.source_extent = conv.input;
    axis.result_extent = axis.positions = conv_output_extent(conv);
    axis.taps = axis.kernel = conv.kernel;
    axis.position_step = axis.positions > 1 ? conv.stride : 1;
    axis.tap_step = axis.dilation = conv.kernel > 1 ? conv.dilation : 1;
    axis.padding = conv.padding.begin;
    axis.reads_padding = axis.padding > 0 || (axis.positions - 1) * conv.stride + conv.window() > conv.input;
    axis.reads_source = any_tap_inside(conv, axis.positions, conv.input);
    return axis;
}

ProductAxis transposed_axis(const ConvAxis &conv, Op op) {
    ProductAxis axis;
    axis.transposed = true;
    axis.source_extent = op == Op::conv_transpose ? conv.input : conv_output_extent(conv);
    axis.result_extent = op == Op::conv_transpose ? transposed_output_extent(conv) : conv.input;
    axis.kernel = conv.kernel;
    axis.dilation = conv.kernel > 1 ? conv.dilation : 1;
    axis.padding = conv.padding.begin;
    // The stride means nothing to a source of one element, so take the one that leaves each phase one tap.
    axis.result_step = axis.source_extent > 1 ? conv.stride : conv.window();

    const int64_t common = std::gcd(axis.result_step, axis.dilation);
    axis.kernel_step = axis.result_step / common;
    axis.tap_step = axis.dilation / common;
    axis.taps = ceil_div(axis.kernel, axis.kernel_step);
    axis.phases = std::min(axis.result_step, axis.result_extent);
    axis.positions = ceil_div(axis.result_extent, axis.result_step);
    axis.reads_padding =
        axis.padding > 0 || conv.window() > axis.result_step || axis.positions > axis.source_extent;
    axis.reads_source = any_tap_inside(conv, axis.source_extent, axis.result_extent);
    return axis;
}

ProductAxis product_axis(const ConvAxis &conv, Op op) {
    ProductAxis axis = op == Op::conv ? forward_axis(conv) : transposed_axis(conv, op);
    axis.kernel_taps = axis.taps;
    return axis;
}

}  // namespace

ProductAxis transformed(ProductAxis axis, int64_t outputs) {
    if (outputs > 1) {
        const int64_t span = outputs * axis.tap_step;
        axis.reads_padding |= axis.positions % span != 0 || axis.taps % axis.position_step != 0;
        axis.outputs = outputs;
        axis.spacing = axis.tap_step;
        axis.kernel_taps = ceil_div(axis.taps, axis.position_step);
        axis.taps = axis.position_step;
        axis.positions = axis.positions / span * axis.spacing + std::min(axis.positions % span, axis.spacing);
    }
    return axis;
}

bool can_fold_phases(const Problem &problem) {
    const ProductAxis width = product_axis(problem.width(), problem.op);
    const bool rows_are_dense = problem.layout == Layout::channels_last ||
                                (problem.layout == Layout::channels_first && result_shape(problem)[1] == 1);
    return width.phases > 1 && width.dilation == 1 && width.phases_are_full() && problem.groups == 1 &&
           rows_are_dense;
}

Contraction make_contraction(const Problem &problem, const Plan &plan) {
    Contraction product;
    product.depth = product_axis(problem.depth(), problem.op);
    product.height = product_axis(problem.height(), problem.op);
    product.width = product_axis(problem.width(), problem.op);
    product.images = problem.input[0];
    product.groups = problem.groups;
    product.source_channels = source_shape(problem)[1] / problem.groups;
    product.result_channels = result_shape(problem)[1] / problem.groups;
    product.source_is_planar = problem.layout == Layout::channels_first && source_layout(problem).is_planar();
    product.result_is_planar = problem.layout == Layout::channels_first && result_layout(problem).is_planar();

    if (plan.is_rim) {
        const int64_t taps = saturating_product(std::span(problem.weight).subspan(2));
        product.depth = product_axis({.input = taps, .kernel = taps, .padding = {}}, Op::conv);
        product.height = {};
        product.width = product_axis({.input = Rim(problem).positions(), .padding = {}}, Op::conv);
    }
    if (plan.fold_phases) {
        // Phases share a window only if the padding is whole strides. The rest of it shifts the result.
        ProductAxis &width = product.width;
        product.folded_phases = width.result_step;
        width.phases = 1;
        width.result_shift = width.padding % width.result_step;
        width.padding -= width.result_shift;
        width.positions = ceil_div(width.result_extent + width.result_shift, width.result_step);
    }
    product.depth = transformed(product.depth, plan.transform.planes);
    product.height = transformed(product.height, plan.transform.rows);
    product.width = transformed(product.width, plan.transform.columns);
    product.n = product.result_channels * product.folded_phases;
    product.sets = product.groups;
    if (plan.algorithm == Algorithm::depthwise) {
        std::swap(product.n, product.sets);
    }
    return product;
}

}  // namespace tilewright
