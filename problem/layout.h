// Where each logical element of a tensor lies in memory. `Index` is an integer, or an expression for one.
#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

#include "problem/problem.h"

namespace tilewright {

// Expressions hold 32-bit constants, which is enough for every valid problem.
template <typename Index>
auto constant_like(int64_t value) {
    return static_cast<std::conditional_t<std::is_integral_v<Index>, int64_t, int>>(value);
}

// An axis of a dense tensor. A blocked axis keeps `block` consecutive indices together, with a stride of 1.
struct AxisLayout {
    int64_t stride = 0;  // In elements, from one index to the next, or from one block to the next.
    int64_t block = 1;

    template <typename Index>
    Index offset(const Index &index) const {
        const auto size = constant_like<Index>(block);
        return block == 1 ? index * constant_like<Index>(stride)
                          : index / size * constant_like<Index>(stride) + index % size;
    }
};

struct TensorLayout {
    std::vector<AxisLayout> axes;  // In logical order.
    int64_t elements = 0;          // With unused lanes.

    // Only in grouped Ascend weights, where `merged_groups` groups share one block-diagonal matrix.
    struct Diagonal {
        int64_t rows_per_group = 0;  // Along axis 0; zero if the tensor is not of this kind.
        int64_t columns_per_group = 0;
        int64_t merged_groups = 0;
        int64_t matrix_elements = 0;
    } diagonal;

    // Whether neighbours in memory are positions, and not channels.
    bool is_planar() const { return axes[1].block == 1 && axes[1].stride > 1; }

    template <typename Index>
    Index offset(const std::vector<Index> &index) const {
        const auto constant = constant_like<Index>;
        Index sum = axes[0].offset(index[0]);
        size_t axis = 1;
        if (diagonal.rows_per_group > 0) {
            const auto matrix_rows = constant(diagonal.rows_per_group * diagonal.merged_groups);
            const Index row = index[0] % matrix_rows;
            const Index column =
                row / constant(diagonal.rows_per_group) * constant(diagonal.columns_per_group);
            sum = index[0] / matrix_rows * constant(diagonal.matrix_elements) + axes[0].offset(row) +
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

// The logical axes from the outermost in memory.
std::vector<int> memory_order(int rank, Layout layout);

// With `layout=ascend`, tensors are NC1HWC0 or NDC1HWC0, and weights FRACTAL_Z or FRACTAL_Z_3D.
TensorLayout tensor_layout(const Shape &shape, Layout layout, DataType type);
TensorLayout weight_layout(const Shape &shape, int64_t groups, Layout layout, DataType type);

TensorLayout source_layout(const Problem &problem);
TensorLayout result_layout(const Problem &problem);
TensorLayout weight_layout(const Problem &problem);

}  // namespace tilewright
