#include "problem/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "problem/dimensions.h"

namespace tilewright {
namespace {

TensorLayout dense_layout(const Sizes &shape, std::vector<int> outermost_first, int64_t channel_block) {
    TensorLayout layout;
    layout.axes.resize(shape.size());
    layout.elements = channel_block;
    std::ranges::reverse(outermost_first);
    for (const int axis : outermost_first) {
        const int64_t block = axis == 1 ? channel_block : 1;
        layout.axes[axis] = {layout.elements, block, layout.elements * ceil_div(shape[axis], block)};
        layout.elements = layout.axes[axis].span;
    }
    return layout;
}

// The pointer is to the run's first element, so only the strides and the span differ from a dense tensor's.
TensorLayout run_of_channels(Sizes shape, int64_t within, Layout layout, DataType type) {
    if (within == 0) {
        return tensor_layout(shape, layout, type);
    }
    const Size others = within - std::exchange(shape[1], within);
    TensorLayout run = tensor_layout(shape, layout, type);
    run.elements = greater(run.elements - others * run.axes[1].stride, 1);
    return run;
}

}  // namespace

std::vector<int> memory_order(int rank, Layout layout) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (layout == Layout::channels_last) {
        std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    } else if (layout == Layout::ascend && rank == 5) {
        std::swap(order[1], order[2]);  // Depth lies outside the channel blocks.
    }
    return order;
}

TensorLayout tensor_layout(const Sizes &shape, Layout layout, DataType type) {
    return dense_layout(shape, memory_order(static_cast<int>(shape.size()), layout),
                        layout == Layout::ascend ? ascend_channel_block(type) : 1);
}

TensorLayout weight_layout(const Sizes &shape, Size groups, Layout layout, DataType type) {
    if (layout != Layout::ascend) {
        return tensor_layout(shape, Layout::channels_first, type);
    }
    // This merges the fewest groups that fill whole blocks on both channel axes.
    const int64_t block = ascend_channel_block(type);
    const Size rows = ceil_div(shape[0], groups);
    const Size columns = shape[1];
    const Size merged = lesser(groups, greater(ceil_div(block, gcd(columns, block)),
                                               ceil_div(ascend_cube_side, gcd(rows, ascend_cube_side))));

    Sizes matrix = shape;
    matrix[0] = round_up(rows * merged, ascend_cube_side);
    matrix[1] = columns * merged;
    std::vector<int> order = memory_order(static_cast<int>(shape.size()), layout);
    std::ranges::rotate(order, order.begin() + 1);
    TensorLayout fractal = dense_layout(matrix, order, block);
    if (!groups.is(1)) {
        fractal.diagonal = {rows, columns, merged, fractal.elements};
        fractal.elements = fractal.elements * ceil_div(groups, merged);
    }
    return fractal;
}

Sizes extents_in_memory(const Sizes &shape, Layout layout, DataType type) {
    const int64_t block = layout == Layout::ascend ? ascend_channel_block(type) : 1;
    Sizes extents;
    for (const int axis : memory_order(static_cast<int>(shape.size()), layout)) {
        extents.push_back(axis == 1 ? ceil_div(shape[axis], block) : shape[axis]);
    }
    extents.insert(extents.end(), block > 1 ? 1 : 0, block);
    return {extents.rbegin(), extents.rend()};
}

Sizes weight_extents_in_memory(const Convolution &problem) {
    return problem.layout == Layout::ascend
               ? Sizes{weight_layout(problem).elements}
               : extents_in_memory(Dimensions(problem).weight, Layout::channels_first, problem.dtype);
}

TensorLayout source_layout(const Convolution &problem) {
    return run_of_channels(Dimensions(problem).source, problem.fusion.input_within,
                           problem.layout_of_source(), problem.dtype);
}

TensorLayout result_layout(const Convolution &problem) {
    return run_of_channels(Dimensions(problem).result, problem.fusion.output_within,
                           problem.layout_of_result(), problem.dtype);
}

TensorLayout weight_layout(const Convolution &problem) {
    const Dimensions sizes(problem);
    return weight_layout(sizes.weight, sizes.groups, problem.layout, problem.dtype);
}

}  // namespace tilewright
