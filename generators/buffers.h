// How kernels see memory: dense buffers, with every extent known at compile time.
#pragma once

#include <string>
#include <vector>

#include <Halide.h>

#include "problem/layout.h"
#include "schedules/stages.h"
#include "schedules/tiling/signature.h"

namespace tilewright {

// `Buffer` is a generator's input or output.
template <typename Buffer>
void set_dense_bounds(Buffer &buffer, const BufferShape &shape) {
    int64_t stride = 1;
    for (int i = 0; i < std::ssize(shape.extents); ++i) {
        const int extent = i32(shape.extents[i]);
        buffer.dim(i).set_bounds(0, extent).set_stride(i32(stride)).set_estimate(0, extent);
        stride *= shape.extents[i];
    }
}

// The offset of one element. The caller vouches that it is used only where the index is inside the tensor.
inline Halide::Expr element_offset(const TensorLayout &layout, const Halide::Expr &first,
                                   const Halide::Expr &second, const Halide::Expr &depth,
                                   const Halide::Expr &height, const Halide::Expr &width) {
    std::vector<Halide::Expr> index = {first, second, depth, height, width};
    index.erase(index.begin() + 2, index.end() - static_cast<int>(layout.axes.size() - 2));
    return Halide::unsafe_promise_clamped(layout.offset(index), 0, i32(layout.elements - 1));
}

}  // namespace tilewright
