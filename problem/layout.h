// Where each logical element of a tensor lies in memory. `Index` is an integer, or an expression for one.
#pragma once

#include <cstddef>
#include <vector>

#include "problem/ops/convolution.h"

namespace tilewright {

// An axis of a dense tensor. A blocked axis keeps `block` consecutive indices together, with a stride of 1.
struct AxisLayout {
    Size stride = 0;  // The elements from one index to the next, or from one block to the next.
    int64_t block = 1;
    Size span = 0;  // The elements that this axis and those within it cover.

    template <typename Index>
    Index offset(const Index &index) const {
        return block == 1 ? Index(index * stride) : Index(index / Size(block) * stride + index % Size(block));
    }
};

struct TensorLayout {
    std::vector<AxisLayout> axes;  // They are in logical order, whatever their order in memory.
    Size elements = 0;             // This includes the unused lanes of a blocked axis.

    // Only grouped Ascend weights have this. In them, `merged_groups` groups share one block-diagonal matrix.
    struct Diagonal {
        Size rows_per_group = 0;  // Rows run along axis 0. This is zero for any other kind of tensor.
        Size columns_per_group = 0;
        Size merged_groups = 0;
        Size matrix_elements = 0;
    } diagonal;

    // Whether neighbours in memory are positions, and not channels.
    bool is_planar() const { return axes[1].block == 1 && !axes[1].stride.is(1); }

    template <typename Index>
    Index offset(const std::vector<Index> &index) const {
        Index sum = axes[0].offset(index[0]);
        size_t axis = 1;
        if (may_be(diagonal.rows_per_group)) {
            const Size matrix_rows = diagonal.rows_per_group * diagonal.merged_groups;
            const Index row = index[0] % matrix_rows;
            const Index column = row / diagonal.rows_per_group * diagonal.columns_per_group;
            sum = index[0] / matrix_rows * diagonal.matrix_elements + axes[0].offset(row) +
                  axes[1].template offset<Index>(column + index[1]);
            axis = 2;
        }
        for (; axis < axes.size(); ++axis) {
            sum = sum + axes[axis].offset(index[axis]);
        }
        return sum;
    }
};

// The side of the Ascend cube's matrices, and the channels that its layouts keep together (C0).
inline constexpr int64_t ascend_cube_side = 16;
constexpr int64_t ascend_channel_block(DataType type) {
    return 32 / element_bytes(type);
}

// Lists the logical axes, starting with the one that is outermost in memory.
std::vector<int> memory_order(int rank, Layout layout);

// With `layout=ascend`, tensors are NC1HWC0 or NDC1HWC0, and weights FRACTAL_Z or FRACTAL_Z_3D.
TensorLayout tensor_layout(const Sizes &shape, Layout layout, DataType type);
TensorLayout weight_layout(const Sizes &shape, Size groups, Layout layout, DataType type);

// The extents of a tensor's axes in memory, innermost first. A blocked channel axis makes two. Weights with
// `layout=ascend` count as one flat axis.
Sizes extents_in_memory(const Sizes &shape, Layout layout, DataType type);
Sizes weight_extents_in_memory(const Convolution &problem);

TensorLayout source_layout(const Convolution &problem);
TensorLayout result_layout(const Convolution &problem);
TensorLayout weight_layout(const Convolution &problem);

}  // namespace tilewright
