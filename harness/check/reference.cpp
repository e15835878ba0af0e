#include "harness/check/reference.h"

#include <algorithm>
#include <cmath>

#include "problem/narrow_float.h"
#include "support/integers.h"

namespace tilewright {
namespace {

constexpr int64_t fill = -1;

// The input index at each index of a padded axis, or `fill`.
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
        case PadMode::constant: indices.push_back(fill); break;
        case PadMode::reflect: indices.push_back(before ? -i : 2 * (extent - 1) - i); break;
        case PadMode::symmetric: indices.push_back(before ? -i - 1 : 2 * extent - 1 - i); break;
        case PadMode::replicate: indices.push_back(before ? 0 : extent - 1); break;
        case PadMode::circular: indices.push_back(before ? i + kept : i - kept); break;
        }
    }
    return indices;
}

float round_to_hf32(float value) {
    constexpr int significant_bits = 12;
    const int exponent = std::max(std::ilogb(value), -126);
    const double unit = std::ldexp(1.0, std::min(exponent, 127) + 1 - significant_bits);
    return static_cast<float>(std::nearbyint(value / unit) * unit);
}

// [outer][channel][inner] to [outer][inner][channel].
std::vector<float> with_channel_last(const std::vector<float> &values, int64_t channels, int64_t inner,
                                     Math math) {
    std::vector<float> moved(values.size());
    for (int64_t base = 0; base < std::ssize(values); base += channels * inner) {
        for (int64_t i = 0; i < inner; ++i) {
            for (int64_t c = 0; c < channels; ++c) {
                const float value = values[base + c * inner + i];
                moved[base + i * channels + c] = math == Math::hf32 ? round_to_hf32(value) : value;
            }
        }
    }
    return moved;
}

Exact activated(Exact sum, const Problem &problem) {
    const double x = sum.value;
    switch (problem.activation) {
    case Activation::none: break;
    case Activation::relu: sum.value = x < 0 ? 0 : x; break;
    case Activation::relu6: sum.value = x < 0 ? 0 : x > 6 ? 6 : x; break;
    case Activation::leaky_relu:
        return {x < 0 ? x * problem.slope : x, sum.magnitude, sum.terms,
                std::max(1.0F, std::abs(problem.slope)), 1};
    case Activation::silu: return {x / (1 + std::exp(-x)), sum.magnitude, sum.terms, 1.1, 4};
    }
    return sum;
}

// Of the finite values.
double root_mean_square(const std::vector<float> &values) {
    double sum = 0;
    for (const double value : values) {
        sum += std::isfinite(value) ? value * value : 0;
    }
    return std::sqrt(sum / static_cast<double>(values.size()));
}

int64_t product_from(const Shape &shape, size_t axis) {
    return saturating_product(std::span(shape).subspan(axis));
}

}  // namespace

ReferenceShapes reference_shapes(const Problem &problem) {
    Shape output = problem.input;
    const size_t first = problem.is_pad() ? 0 : 2;
    for (size_t axis = first; axis < output.size(); ++axis) {
        const size_t i = axis - first;
        const int64_t padding = problem.padding[i].begin + problem.padding[i].end;
        if (problem.is_pad()) {
            output[axis] += padding;
            continue;
        }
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

Reference::Reference(const Problem &problem, const Operands &operands)
    : problem_(problem), shape_(reference_shapes(problem).result), bias_(operands.bias.values) {
    for (const int64_t extent : shape_) {
        links_.emplace_back(extent);
    }
    if (problem.is_pad()) {
        link_pad(operands);
    } else if (problem.is_weight_gradient()) {
        link_weight_gradient(operands);
    } else {
        link_convolution(operands);
    }
}

void Reference::link_pad(const Operands &operands) {
    source_ = operands.source.values;
    weight_ = {1};
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
        const int64_t stride = product_from(operands.source.shape, axis + 1);
        const std::vector<int64_t> inputs =
            padded_axis(problem_.input[axis], problem_.padding[axis], problem_.mode);
        for (int64_t output = 0; output < std::ssize(inputs); ++output) {
            if (const int64_t input = inputs[output]; input != fill) {
                links_[axis][problem_.is_gradient() ? input : output].push_back(
                    {(problem_.is_gradient() ? output : input) * stride, 0});
            }
        }
    }
}

void Reference::link_convolution(const Operands &operands) {
    const Shape &source = operands.source.shape;
    const bool forward = problem_.op == Op::conv;
    const int64_t taps = product_from(problem_.weight, 2);
    const int64_t group_results = shape_[1] / problem_.groups;
    run_ = source[1] / problem_.groups;
    source_ = with_channel_last(operands.source.values, source[1], product_from(source, 2), problem_.math);
    // Either way, this leaves [result channel][tap][source channel].
    weight_ =
        with_channel_last(operands.weight.values, run_, forward ? taps : group_results * taps, problem_.math);

    typical_result_ =
        std::sqrt(static_cast<double>(taps * run_)) * root_mean_square(source_) * root_mean_square(weight_);

    for (int64_t image = 0; image < shape_[0]; ++image) {
        links_[0][image] = {{image * product_from(source, 1), 0}};
    }
    for (int64_t channel = 0; channel < shape_[1]; ++channel) {
        links_[1][channel] = {{channel / group_results * run_, channel * taps * run_}};
    }
    link_windows(forward ? source : shape_, forward ? shape_ : source,
                 [&](size_t axis, int64_t dense, int64_t strided, int64_t tap) {
                     links_[axis][forward ? strided : dense].push_back(
                         {(forward ? dense : strided) * source[1] * product_from(source, axis + 1),
                          tap * run_ * product_from(problem_.weight, axis + 1)});
                 });
}

// The images are what one link stands for.
void Reference::link_weight_gradient(const Operands &operands) {
    const Shape &input = operands.source.shape;
    const Shape &output = operands.weight.shape;
    const auto stride = [&](const Shape &shape, size_t axis) { return run_ * product_from(shape, axis + 1); };
    run_ = input[0];
    source_ = with_channel_last(operands.source.values, run_, product_from(input, 1), problem_.math);
    weight_ = with_channel_last(operands.weight.values, run_, product_from(output, 1), problem_.math);
    typical_result_ = std::sqrt(static_cast<double>(stride(output, 1))) * root_mean_square(source_) *
                      root_mean_square(weight_);

    for (int64_t channel = 0; channel < shape_[0]; ++channel) {
        const int64_t group = channel / (shape_[0] / problem_.groups);
        links_[0][channel] = {{group * shape_[1] * stride(input, 1), channel * stride(output, 1)}};
    }
    for (int64_t channel = 0; channel < shape_[1]; ++channel) {
        links_[1][channel] = {{channel * stride(input, 1), 0}};
    }
    link_windows(input, output, [&](size_t axis, int64_t dense, int64_t strided, int64_t tap) {
        links_[axis][tap].push_back({dense * stride(input, axis), strided * stride(output, axis)});
    });
}

// Calls `link` wherever a tap of window `strided` covers element `dense`.
void Reference::link_windows(
    const Shape &dense, const Shape &strided,
    const std::function<void(size_t axis, int64_t dense, int64_t strided, int64_t tap)> &link) const {
    for (size_t axis = 2; axis < dense.size(); ++axis) {
        const size_t i = axis - 2;
        const std::vector<int64_t> padded = padded_axis(dense[axis], problem_.padding[i], problem_.mode);
        for (int64_t window = 0; window < strided[axis]; ++window) {
            for (int64_t tap = 0; tap < problem_.weight[axis]; ++tap) {
                if (const int64_t element =
                        padded.at(window * problem_.stride[i] + tap * problem_.dilation[i]);
                    element != fill) {
                    link(axis, element, window, tap);
                }
            }
        }
    }
}

void Reference::add_terms(size_t axis, std::span<const int64_t> index, Link from, Exact &sum) const {
    if (axis < index.size()) {
        for (const Link &link : links_[axis][index[axis]]) {
            add_terms(axis + 1, index, {from.source + link.source, from.weight + link.weight}, sum);
        }
        return;
    }
    double value = 0;
    double magnitude = 0;
    for (int64_t c = 0; c < run_; ++c) {
        const double term = double{source_[from.source + c]} * double{weight_[from.weight + c]};
        value += term;
        magnitude += std::abs(term);
    }
    sum = {sum.value + value, sum.magnitude + magnitude, sum.terms + run_};
}

Exact Reference::at(std::span<const int64_t> index) const {
    Exact sum;
    if (!bias_.empty()) {
        sum = {bias_[index[1]], std::abs(bias_[index[1]]), 1};
    }
    add_terms(0, index, {}, sum);
    if (problem_.op == Op::pad && sum.terms == 0) {
        sum.value = round_to(problem_.value, problem_.dtype);
    }
    return activated(sum, problem_);
}

Reference bias_gradient_reference(const Problem &problem, const Operands &operands) {
    const size_t axes = problem.padding.size();
    Problem sum;
    sum.op = Op::conv_grad_weight;
    sum.input = operands.weight.shape;
    sum.weight = Shape(sum.input.size(), 1);
    std::swap(sum.input[1], sum.weight[0]);
    sum.stride = sum.dilation = std::vector<int64_t>(axes, 1);
    sum.padding.resize(axes);
    const Tensor ones = {sum.input, std::vector<float>(saturating_product(sum.input), 1)};
    return {sum, {ones, operands.weight, {}}};
}

}  // namespace tilewright
