#include "schedules/tiled/buffers.h"

#include "problem/validate.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;
using Halide::unsafe_promise_clamped;

BufferIndex element_at(const TensorLayout &layout, const std::vector<Expr> &index) {
    if (!is_too_long_for_one_index(layout.elements)) {
        return {unsafe_promise_clamped(layout.offset(index), 0, i32(layout.elements) - 1)};
    }
    // The inner axes are indexed in 32 bits, so that Halide still sees that their vectors are dense.
    Expr near = 0;
    Expr far = cast<int64_t>(0);
    for (size_t i = 0; i < index.size(); ++i) {
        const AxisLayout &axis = layout.axes[i];
        if (axis.span <= far_row_elements) {
            near += axis.offset(index[i]);
        } else {
            far += axis.offset(cast<int64_t>(index[i]));
        }
    }
    const int row = i32(far_row_elements);
    return {unsafe_promise_clamped(cast<int>(far % row) + near, 0, i32(max_flat_elements - 1)),
            unsafe_promise_clamped(cast<int>(far / row), 0, i32((layout.elements - 1) / far_row_elements))};
}

BufferIndex element_at(const TensorLayout &layout, const Expr &first, const Expr &second, const Expr &depth,
                       const Expr &height, const Expr &width) {
    std::vector<Expr> index = {first, second, depth, height, width};
    index.erase(index.begin() + 2, index.end() - static_cast<int>(layout.axes.size() - 2));
    return element_at(layout, index);
}

}  // namespace tilewright
