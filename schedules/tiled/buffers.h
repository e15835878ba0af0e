// A tuned form sees each tensor as a dense buffer with one axis, as pipelines.h describes it. A tensor that
// is too long for a 32-bit index is a *far* buffer, which has two.
#pragma once

#include <functional>
#include <vector>

#include <Halide.h>

#include "problem/layout.h"
#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/pipelines.h"

namespace tilewright {

using BufferIndex = std::vector<Halide::Expr>;
using Load = std::function<Halide::Expr(const BufferIndex &)>;

// The logical index of a tensor's element. Any axes that the tensor does not have are ignored.
struct ElementIndex {
    Halide::Expr image, channel, depth, height, width;
};
using ReadElement = std::function<Halide::Expr(const ElementIndex &)>;

// `Buffer` is a generator's input or output.
template <typename Buffer>
void set_dense_bounds(Buffer &buffer, const BufferShape &shape) {
    int i = 0;
    for (const auto &[extent, stride] : shape.axes()) {
        buffer.dim(i++)
            .set_bounds(0, i32(extent))
            .set_stride(i32(stride))
            .set_estimate(0, i32(extent.least()));
    }
}

// Gives the place of a tensor's element in its buffer. The caller must use it only where the index is inside
// the tensor.
BufferIndex element_at(const TensorLayout &layout, const std::vector<Halide::Expr> &index);

// Does the same for a five-axis index, and ignores the spatial axes that the tensor does not have.
BufferIndex element_at(const TensorLayout &layout, const Halide::Expr &first, const Halide::Expr &second,
                       const Halide::Expr &depth, const Halide::Expr &height, const Halide::Expr &width);

}  // namespace tilewright
