#include "harness/check/reference_axes.h"

#include <algorithm>

#include "harness/check/ops/ops.h"
#include "support/integers.h"

namespace tilewright {

ReferenceShapes reference_shapes(const Problem &problem) {
    return std::visit([](const auto &op) { return shapes_of(op); }, problem);
}

int64_t product_from(const Shape &shape, size_t axis) {
    return saturating_product(std::span(shape).subspan(axis));
}

std::vector<int64_t> padded_axis(int64_t extent, Padding padding, PadMode mode) {
    const int64_t first_kept = std::max<int64_t>(-padding.begin, 0);
    const int64_t kept = extent - std::max<int64_t>(-padding.end, 0) - first_kept;
    std::vector<int64_t> indices;
    for (int64_t i = -padding.begin; i < extent + padding.end; ++i) {
        const bool before = i < 0;
        if (!before && i < extent) {
            indices.push_back(i);
            continue;
        }
        switch (mode) {
        case PadMode::constant: indices.push_back(constant_padding); break;
        case PadMode::reflect: indices.push_back(before ? -i : 2 * (extent - 1) - i); break;
        case PadMode::symmetric: indices.push_back(before ? -i - 1 : 2 * extent - 1 - i); break;
        case PadMode::replicate: indices.push_back(before ? 0 : extent - 1); break;
        case PadMode::circular: indices.push_back(before ? i + kept : i - kept); break;
        }
    }
    return indices;
}

void for_each_tap(const Convolution &problem, size_t axis, const std::function<void(Tap)> &visit) {
    const ReferenceShapes shapes = shapes_of(problem);
    const int64_t sources = shapes.source[axis];
    const int64_t positions = (problem.is_weight_gradient() ? shapes.weight : shapes.result)[axis];
    // A transposed op has the windows of its adjoint: one for each source, which slides over the positions.
    const bool transposed = problem.is_transposed();
    const size_t i = axis - 2;
    const std::vector<int64_t> padded =
        padded_axis(transposed ? positions : sources, problem.padding[i], problem.mode);
    for (int64_t window = 0; window < (transposed ? sources : positions); ++window) {
        for (int64_t tap = 0; tap < problem.weight[axis]; ++tap) {
            const int64_t element = padded.at(window * problem.stride[i] + tap * problem.dilation[i]);
            if (element != constant_padding) {
                visit(transposed ? Tap{window, element, tap} : Tap{element, window, tap});
            }
        }
    }
}

}  // namespace tilewright
