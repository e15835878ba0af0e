#include "harness/check/reference_axes.h"

#include <algorithm>

#include "harness/check/streaming_reference.h"
#include "support/integers.h"

namespace tilewright {

ReferenceShapes reference_shapes(const Problem &problem) {
    if (problem.is_streaming()) {
        return {problem.input, {}, streaming_result_shape(problem)};
    }
    Shape output = problem.input;
    const size_t first = problem.is_pad() ? 0 : 2;
    for (size_t axis = first; axis < output.size(); ++axis) {
        const size_t i = axis - first;
        const int64_t padding = problem.padding[i].begin + problem.padding[i].end;
        if (problem.is_pad()) {
            output[axis] += padding;
            continue;
        }
        output[axis] *= problem.fusion().upsampling_along(i);
        const int64_t reach = problem.dilation[i] * (problem.weight[axis] - 1);
        output[axis] =
            problem.op == Op::conv_transpose
                ? (output[axis] - 1) * problem.stride[i] - padding + reach + problem.output_padding[i] + 1
                : (output[axis] + padding - reach - 1) / problem.stride[i] + 1;
    }
    if (!problem.is_pad()) {
        output[1] = problem.op == Op::conv_transpose ? problem.weight[1] * problem.groups : problem.weight[0];
    }
    return problem.is_weight_gradient() ? ReferenceShapes{problem.input, output, problem.weight}
           : problem.is_gradient()      ? ReferenceShapes{output, problem.weight, problem.input}
                                        : ReferenceShapes{problem.input, problem.weight, output};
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

void for_each_tap(const Problem &problem, size_t axis, const std::function<void(Tap)> &visit) {
    const ReferenceShapes shapes = reference_shapes(problem);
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
