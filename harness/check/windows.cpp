#include "harness/check/windows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/check/reference_axes.h"

namespace tilewright {
namespace {

Tensor zeros(const Shape &shape) {
    return {shape, std::vector<float>(product_from(shape, 0))};
}

Tensor largest_in_groups(const Tensor &source, int64_t groups) {
    Shape shape = source.shape;
    const int64_t channels = std::exchange(shape[1], groups) / groups;
    const int64_t positions = product_from(shape, 2);
    Tensor largest = zeros(shape);
    for (int64_t plane = 0; plane < source.shape[0] * source.shape[1]; ++plane) {
        float *most = &largest.values[plane / channels * positions];
        for (int64_t i = 0; i < positions; ++i) {
            const float value = source.values[plane * positions + i];
            most[i] = std::max(most[i], std::isnan(value) ? INFINITY : std::abs(value));
        }
    }
    return largest;
}

Tensor largest_along(const Convolution &problem, const Tensor &from, size_t axis, int64_t positions) {
    Shape shape = from.shape;
    const int64_t sources = std::exchange(shape[axis], positions);
    const int64_t inner = product_from(shape, axis + 1);
    const int64_t lines = product_from(shape, 0) / product_from(shape, axis);
    Tensor to = zeros(shape);
    for_each_tap(problem, axis, [&](Tap tap) {
        for (int64_t line = 0; line < lines; ++line) {
            for (int64_t i = 0; i < inner; ++i) {
                float &most = to.values[(line * positions + tap.position) * inner + i];
                most = std::max(most, from.values[(line * sources + tap.source) * inner + i]);
            }
        }
    });
    return to;
}

}  // namespace

// A window is a box, so its maximum can be taken along one axis at a time.
Tensor largest_in_windows(const Convolution &problem, const Tensor &source) {
    const ReferenceShapes shapes = reference_shapes(problem);
    const Shape &positions = problem.is_weight_gradient() ? shapes.weight : shapes.result;
    Tensor largest = largest_in_groups(source, problem.groups);
    for (size_t axis = 2; axis < positions.size(); ++axis) {
        largest = largest_along(problem, largest, axis, positions[axis]);
    }
    return largest;
}

Filters::Filters(const Convolution &problem) {
    const Shape shape = reference_shapes(problem).weight;
    taps_ = product_from(shape, 2);
    if (problem.is_weight_gradient()) {
        rows_ = shape[0];
        interleaved_ = shape[1];
    } else if (problem.is_transposed()) {
        rows_ = shape[0] / problem.groups;
        interleaved_ = shape[1];
    } else {
        rows_ = shape[1];
    }
    count_ = shape[0] * shape[1] / rows_;
}

WindowNorms::WindowNorms(const Convolution &problem, const Operands &operands)
    : filter_axis_(problem.is_weight_gradient() ? 0 : 1),
      largest_(largest_in_windows(problem, operands.source)) {
    const Filters filters(problem);
    for (int64_t filter = 0; filter < filters.count(); ++filter) {
        const int64_t group = filter / (filters.count() / problem.groups);
        Norms norms;
        bool is_finite = true;
        filters.for_each_weight(operands.weight, filter, [&](double weight, int64_t row, int64_t tap) {
            is_finite = is_finite && std::isfinite(weight);
            if (problem.is_weight_gradient() && weight != 0) {
                weight *= largest_.values[(row * problem.groups + group) * filters.taps() + tap];
            }
            norms.l1 += std::abs(weight);
            norms.l2 += weight * weight;
        });
        filters_.push_back({norms.l1, std::sqrt(norms.l2)});
        is_finite_.push_back(is_finite);
    }
    if (problem.is_weight_gradient()) {
        largest_ = {};
    }
}

Norms WindowNorms::at(std::span<const int64_t> index) const {
    const Norms &filter = filters_[index[filter_axis_]];
    if (largest_.values.empty()) {
        return filter;
    }
    const int64_t groups = largest_.shape[1];
    int64_t window = index[0] * groups + index[1] / (std::ssize(filters_) / groups);
    for (size_t axis = 2; axis < index.size(); ++axis) {
        window = window * largest_.shape[axis] + index[axis];
    }
    return {filter.l1 * largest_.values[window], filter.l2 * largest_.values[window]};
}

bool is_hand_made(const Convolution &problem, const Tensor &weight) {
    constexpr int64_t most_stencil_pairs = 16;
    if (!problem.packs_weights()) {
        return false;
    }
    const Filters filters(problem);
    if (filters.rows() * filters.count() / problem.groups <= most_stencil_pairs ||
        !std::ranges::all_of(weight.values, [](float value) { return std::isfinite(value); })) {
        return true;
    }
    for (int64_t filter = 0; filter < filters.count(); ++filter) {
        bool is_whole = true;
        std::vector<bool> tap_is_used(filters.taps());
        filters.for_each_weight(weight, filter, [&](float value, int64_t /*row*/, int64_t tap) {
            is_whole = is_whole && value == std::trunc(value);
            tap_is_used[tap] = tap_is_used[tap] || value != 0;
        });
        const int64_t used_taps = std::ranges::count(tap_is_used, true);
        if (used_taps > 0 && (is_whole || used_taps < filters.taps())) {
            return true;
        }
    }
    return false;
}

}  // namespace tilewright
