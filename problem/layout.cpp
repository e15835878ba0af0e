#include "problem/layout.h"

#include <algorithm>
#include <numeric>

#include "problem/integers.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

TensorLayout dense_layout(const Shape &shape, std::vector<int> outermost_first, int64_t channel_block) {
    TensorLayout layout;
    layout.axes.resize(shape.size());
    layout.elements = channel_block;
    std::ranges::reverse(outermost_first);
    for (const int axis : outermost_first) {
        layout.axes[axis] = {.stride = layout.elements, .block = axis == 1 ? channel_block : 1};
        layout.elements =
            saturating_product({layout.elements, ceil_div(shape[axis], layout.axes[axis].block)});
    }
    return layout;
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

TensorLayout tensor_layout(const Shape &shape, Layout layout, DataType type) {
    return dense_layout(shape, memory_order(static_cast<int>(shape.size()), layout),
                        layout == Layout::ascend ? ascend_channel_block(type) : 1);
}

TensorLayout weight_layout(const Shape &shape, int64_t groups, Layout layout, DataType type) {
    if (layout != Layout::ascend) {
        return tensor_layout(shape, Layout::channels_first, type);
    }
    // As few groups are merged as fill whole blocks on both channel axes.
    const int64_t block = ascend_channel_block(type);
    const int64_t rows = shape[0] / groups;
    const int64_t columns = shape[1];
    const int64_t merged = std::min(
        groups, std::lcm(std::lcm(columns, block) / columns, std::lcm(rows, ascend_cube_side) / rows));

    Shape matrix = shape;
    matrix[0] = round_up(rows * merged, ascend_cube_side);
    matrix[1] = columns * merged;
    std::vector<int> order = memory_order(static_cast<int>(shape.size()), layout);
    std::ranges::rotate(order, order.begin() + 1);
    TensorLayout fractal = dense_layout(matrix, order, block);
    if (groups > 1) {
        fractal.diagonal = {rows, columns, merged, fractal.elements};
        fractal.elements = saturating_product({fractal.elements, ceil_div(groups, merged)});
    }
    return fractal;
}

TensorLayout source_layout(const Problem &problem) {
    return tensor_layout(source_shape(problem), problem.layout, problem.dtype);
}

TensorLayout result_layout(const Problem &problem) {
    return tensor_layout(result_shape(problem), problem.layout, problem.dtype);
}

TensorLayout weight_layout(const Problem &problem) {
    return weight_layout(problem.weight, problem.groups, problem.layout, problem.dtype);
}

}  // namespace tilewright
