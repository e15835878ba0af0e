#include "harness/check/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "harness/check/fused_input.h"
#include "harness/check/ops/sequential.h"
#include "harness/check/ops/streaming.h"
#include "problem/narrow_float.h"

namespace tilewright {
namespace {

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

Exact activated(Exact exact, const Convolution &problem) {
    const double x = exact.value = exact.sum;
    switch (problem.activation) {
    case Activation::none: break;
    case Activation::relu: exact.value = x < 0 ? 0 : x; break;
    case Activation::relu6: exact.value = x < 0 ? 0 : x > 6 ? 6 : x; break;
    case Activation::leaky_relu:
        exact.value = x < 0 ? x * problem.slope : x;
        exact.gain = std::max(1.0F, std::abs(problem.slope));
        exact.own_roundings = 1;
        break;
    case Activation::silu:
        exact.value = x / (1 + std::exp(-x));
        exact.gain = 1.1;
        exact.own_roundings = 4;
        break;
    }
    return exact;
}

// Sums of products and of their magnitudes, in as many parts as let the compiler use vectors.
struct PartialSums {
    static constexpr int64_t lanes = 8;
    std::array<double, lanes> sums{};
    std::array<double, lanes> magnitudes{};
};

// Most of the checker's time goes here, and AVX halves it.
#ifdef __x86_64__
[[gnu::target_clones("avx", "default")]]
#endif
void add_vectors_of_products(const float *source, const float *weight, int64_t vectors,
                             PartialSums &partial) {
    for (int64_t i = 0; i < vectors * PartialSums::lanes; i += PartialSums::lanes) {
#pragma GCC unroll 8
        for (int64_t lane = 0; lane < PartialSums::lanes; ++lane) {
            const double term = double{source[i + lane]} * double{weight[i + lane]};
            partial.sums[lane] += term;
            partial.magnitudes[lane] += std::abs(term);
        }
    }
}

// Of the finite values.
double root_mean_square(const std::vector<float> &values) {
    double sum = 0;
    for (const double value : values) {
        sum += std::isfinite(value) ? value * value : 0;
    }
    return std::sqrt(sum / static_cast<double>(values.size()));
}

Operands without_zero_points(const Convolution &op, Operands operands) {
    const Quantisation &stated = op.quantisation;
    for (float &value : operands.source.values) {
        value -= stated.input_zero_point ? static_cast<float>(*stated.input_zero_point)
                                         : operands.others.front().values.front();
    }
    const Filters filters(op);
    for (int64_t filter = 0; filter < filters.count(); ++filter) {
        const float zero_point = stated.weight_zero_point ? static_cast<float>(*stated.weight_zero_point)
                                                          : operands.weight_zero_point.values[filter];
        filters.for_each_weight(
            operands.weight, filter,
            [&](float &weight, int64_t /*row*/, int64_t /*tap*/) { weight -= zero_point; });
    }
    return operands;
}

}  // namespace

Reference::Reference(const Problem &problem, const Operands &operands, int output)
    : shape_(reference_shapes(problem).result), bias_(operands.bias.values) {
    std::visit([&](const auto &op) { take(op, operands, output); }, problem);
    if (const auto *recurrent = problem.as<Recurrent>()) {
        recurrent_ = *recurrent;
    }
}

std::optional<Reference> Reference::following(const Tensor &result) const {
    if (!recurrent_) {
        return std::nullopt;
    }
    Operands operands = *operands_;
    operands.result = result;
    return Reference(*recurrent_, operands);
}

template <typename Kind>
void Reference::take(const Kind &op, const Operands &operands, int output) {
    if (const Shape second = shapes_of(op).second_result; output == 1 && !second.empty()) {
        shape_ = second;
    }
    operands_ = std::make_shared<Operands>(operands);
    estimator_ = tilewright::estimator(op, *operands_, output);
}

void Reference::take(const Convolution &op, const Operands &operands, int /*output*/) {
    if (op.fusion.changes_input()) {
        FusedInput input(op, operands);
        *this = Reference(input.problem, input.operands);
        if (std::ranges::any_of(input.errors.values, [](float error) { return error != 0; })) {
            input.operands.source = std::move(input.errors);
            input_errors_ = std::make_shared<Reference>(input.problem, input.operands);
        }
        return;
    }
    convolution_ = op;
    step_operands_ = operands.others;
    for (const int64_t extent : shape_) {
        links_.emplace_back(extent);
    }
    if (op.is_quantised()) {
        whole_bias_ = operands.bias;
        link_convolution(op, without_zero_points(op, operands));
        return;
    }
    window_norms_ = WindowNorms(op, operands);
    if (op.is_weight_gradient()) {
        link_weight_gradient(op, operands);
    } else {
        link_convolution(op, operands);
    }
}

// Along the last axis, a link that continues the one before it only lengthens that one.
void Reference::add_link(size_t axis, int64_t index, Link link) {
    std::vector<Link> &links = links_[axis][index];
    if (axis + 1 == shape_.size() && !links.empty()) {
        if (Link &last = links.back();
            link.source == last.source + last.length && link.weight == last.weight + last.length) {
            last.length += link.length;
            return;
        }
    }
    links.push_back(link);
}

void Reference::take(const Pad &op, const Operands &operands, int /*output*/) {
    fill_ = round_to(op.value, op.dtype);
    source_ = operands.source.values;
    weight_ = {1};
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
        links_.emplace_back(shape_[axis]);
        const int64_t stride = product_from(operands.source.shape, axis + 1);
        const std::vector<int64_t> inputs = padded_axis(op.input[axis], op.padding[axis], op.mode);
        for (int64_t output = 0; output < std::ssize(inputs); ++output) {
            if (const int64_t input = inputs[output]; input != constant_padding) {
                add_link(axis, op.is_gradient() ? input : output,
                         {(op.is_gradient() ? output : input) * stride, 0});
            }
        }
    }
}

void Reference::link_convolution(const Convolution &op, const Operands &operands) {
    const Shape &source = operands.source.shape;
    const int64_t positions = product_from(source, 2);
    const int64_t taps = product_from(op.weight, 2);
    const int64_t group_results = shape_[1] / op.groups;
    const int64_t group_sources = source[1] / op.groups;
    // These leave [image][group][position][source channel] and [result channel][tap][source channel].
    source_ = with_channel_last(operands.source.values, group_sources, positions, op.math);
    weight_ = with_channel_last(operands.weight.values, group_sources,
                                op.is_transposed() ? group_results * taps : taps, op.math);
    most_products_ = taps * group_sources;
    typical_product_ = root_mean_square(source_) * root_mean_square(weight_);

    for (int64_t image = 0; image < shape_[0]; ++image) {
        add_link(0, image, {image * product_from(source, 1), 0});
    }
    for (int64_t channel = 0; channel < shape_[1]; ++channel) {
        add_link(1, channel, {channel / group_results * positions * group_sources, channel * most_products_});
    }
    for (size_t axis = 2; axis < shape_.size(); ++axis) {
        const int64_t source_stride = group_sources * product_from(source, axis + 1);
        const int64_t weight_stride = group_sources * product_from(op.weight, axis + 1);
        for_each_tap(op, axis, [&](Tap tap) {
            add_link(axis, tap.position,
                     {tap.source * source_stride, tap.index * weight_stride, group_sources});
        });
    }
}

void Reference::link_weight_gradient(const Convolution &op, const Operands &operands) {
    const Shape &input = operands.source.shape;
    const Shape &output = operands.weight.shape;
    const int64_t images = input[0];
    const auto stride = [&](const Shape &shape, size_t axis) {
        return images * product_from(shape, axis + 1);
    };
    // Both become [channel][position][image].
    source_ = with_channel_last(operands.source.values, images, product_from(input, 1), op.math);
    weight_ = with_channel_last(operands.weight.values, images, product_from(output, 1), op.math);
    most_products_ = stride(output, 1);
    typical_product_ = root_mean_square(source_) * root_mean_square(weight_);

    for (int64_t channel = 0; channel < shape_[0]; ++channel) {
        const int64_t group = channel / (shape_[0] / op.groups);
        add_link(0, channel, {group * shape_[1] * stride(input, 1), channel * stride(output, 1)});
    }
    for (int64_t channel = 0; channel < shape_[1]; ++channel) {
        add_link(1, channel, {channel * stride(input, 1), 0});
    }
    for (size_t axis = 2; axis < shape_.size(); ++axis) {
        for_each_tap(op, axis, [&](Tap tap) {
            add_link(axis, tap.index,
                     {tap.source * stride(input, axis), tap.position * stride(output, axis), images});
        });
    }
}

template <typename Visit>
void Reference::for_each_run(size_t axis, std::span<const int64_t> index, Link from,
                             const Visit &visit) const {
    for (const Link &link : links_[axis][index[axis]]) {
        const Link to = {from.source + link.source, from.weight + link.weight, link.length};
        if (axis + 1 < index.size()) {
            for_each_run(axis + 1, index, to, visit);
        } else {
            visit(to);
        }
    }
}

Exact Reference::sum_of_products(std::span<const int64_t> index) const {
    Exact exact;
    std::optional<PartialSums> partial;
    for_each_run(0, index, {}, [&](const Link &run) {
        const float *source = &source_[run.source];
        const float *weight = &weight_[run.weight];
        const int64_t vectors = run.length / PartialSums::lanes;
        if (vectors > 0) {
            add_vectors_of_products(source, weight, vectors, partial ? *partial : partial.emplace());
        }
        for (int64_t i = vectors * PartialSums::lanes; i < run.length; ++i) {
            const double term = double{source[i]} * double{weight[i]};
            exact.sum += term;
            exact.magnitude += std::abs(term);
        }
        exact.terms += run.length;
    });
    if (partial) {
        exact.sum += std::reduce(partial->sums.begin(), partial->sums.end());
        exact.magnitude += std::reduce(partial->magnitudes.begin(), partial->magnitudes.end());
    }
    return exact;
}

// A double holds the sum of any number of these products that a tensor can have.
Estimate Reference::whole_sum(std::span<const int64_t> index) const {
    const int64_t bias = whole_bias_.values.empty() ? 0 : whole_at(whole_bias_, index[1]);
    return Estimate::exactly(
        wrapped_to(static_cast<int64_t>(sum_of_products(index).sum) + bias, DataType::i32));
}

double Reference::input_error(std::span<const int64_t> index) const {
    const double error = input_errors_ ? input_errors_->sum_of_products(index).magnitude : 0;
    return std::isnan(error) ? INFINITY : error;
}

Estimate Reference::after_steps(Estimate before, std::span<const int64_t> index) const {
    const Chain &chain = convolution()->fusion.chain;
    return estimate_chain(chain, before,
                          operands_at(std::span(step_operands_).last(chain.operands.size()), index));
}

Exact Reference::at(std::span<const int64_t> index) const {
    Exact exact = sum_of_products(index);
    if (!convolution_) {
        exact.value = exact.sum = exact.terms == 0 ? fill_ : exact.sum;
        exact.terms = exact.magnitude == 0 ? 0 : exact.terms;
        return exact;
    }
    exact.meets_padding = convolution_->is_transposed() || exact.terms < most_products_;
    if (exact.magnitude == 0) {
        exact.terms = 0;
    }
    if (!bias_.empty()) {
        exact.bias = bias_[index[1]];
        exact.sum += exact.bias;
        ++exact.terms;
    }
    return activated(exact, *convolution_);
}

double Reference::typical_result() const {
    return std::sqrt(static_cast<double>(most_products_)) * typical_product_;
}

Reference moments_reference(const Moments &moments, const Tensor &result, int which) {
    Reduce reduction;
    reduction.input = {result.shape[0], moments.groups, product_from(result.shape, 1) / moments.groups};
    reduction.kind = Reduce::moments;
    reduction.axes = {2};
    reduction.epsilon = moments.epsilon;
    return {reduction, {{reduction.input, result.values}, {}, {}}, which};
}

Reference bias_gradient_reference(const Convolution &problem, const Operands &operands) {
    const size_t axes = problem.padding.size();
    Convolution sum;
    sum.kind = Convolution::grad_weight;
    sum.input = operands.weight.shape;
    sum.weight = Shape(sum.input.size(), 1);
    std::swap(sum.input[1], sum.weight[0]);
    sum.stride = sum.dilation = std::vector<int64_t>(axes, 1);
    sum.padding.resize(axes);
    const Tensor ones = {sum.input, std::vector<float>(product_from(sum.input, 0), 1)};
    return {sum, {ones, operands.weight, {}}};
}

}  // namespace tilewright
