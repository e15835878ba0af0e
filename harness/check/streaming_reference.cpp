#include "harness/check/streaming_reference.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "harness/check/rounded_reading.h"
#include "harness/check/storage.h"
#include "support/integers.h"

namespace tilewright {
namespace {

constexpr double f32_epsilon = FLT_EPSILON;
constexpr Estimate unbounded = {0, INFINITY};

// The input elements that one output reads, each with a weight. They are built up an axis at a time.
class Reach {
public:
    struct Element {
        int64_t flat = 0;
        double weight = 1;
    };

    // `along` holds indices of the next axis.
    void extend(int64_t extent, std::span<const Element> along) {
        std::vector<Element> longer;
        longer.reserve(elements_.size() * along.size());
        for (const Element &outer : elements_) {
            for (const Element &inner : along) {
                longer.push_back({outer.flat * extent + inner.flat, outer.weight * inner.weight});
            }
        }
        elements_ = std::move(longer);
    }

    void extend(int64_t extent, int64_t index) {
        for (Element &element : elements_) {
            element.flat = element.flat * extent + index;
        }
    }

    std::vector<double> terms(const Tensor &tensor) const {
        std::vector<double> terms(elements_.size());
        std::ranges::transform(elements_, terms.begin(), [&](const Element &element) {
            return element.weight * tensor.values[element.flat];
        });
        return terms;
    }

private:
    std::vector<Element> elements_ = {{}};
};

template <typename Term>
double sum_over(const std::vector<double> &values, Term term) {
    long double sum = 0;
    for (const double value : values) {
        sum += term(value);
    }
    return static_cast<double>(sum);
}

double plain_sum(const std::vector<double> &values) {
    return sum_over(values, std::identity());
}

double finite_magnitude(const std::vector<double> &values) {
    return sum_over(values, [](double x) { return std::isfinite(x) ? std::abs(x) : 0; });
}

// The position of the best value, where NaN is the best of all.
size_t search(const std::vector<double> &values, bool wants_largest, bool wants_last) {
    const auto is_better = [&](double a, double b) {
        return !std::isnan(b) && (std::isnan(a) || (wants_largest ? a > b : a < b));
    };
    size_t best = 0;
    for (size_t i = 1; i < values.size(); ++i) {
        best = (wants_last ? !is_better(values[best], values[i]) : is_better(values[i], values[best])) ? i
                                                                                                       : best;
    }
    return best;
}

// The reductions of one output's elements. Their sums are in f64, and a sum's error is at most `slack_` times
// the sum of its terms' magnitudes.
class Reducer {
public:
    explicit Reducer(std::vector<double> values)
        : x_(std::move(values)), count_(static_cast<double>(x_.size())), slack_(count_ * 0x1p-50) {}

    Estimate operator()(const Reduce &reduce, int output) const {
        const auto within_slack = [&](double value) {
            return Estimate::rounded(value, slack_ * std::abs(value));
        };
        const auto position = [&](bool wants_largest, bool wants_last) {
            return Estimate{static_cast<double>(search(x_, wants_largest, wants_last))};
        };
        switch (reduce.kind) {
        case Reduce::sum: return sum(1);
        case Reduce::mean: return sum(count_);
        case Reduce::product: return product();
        case Reduce::max: return {largest()};
        case Reduce::min: return {x_[search(x_, false, false)]};
        case Reduce::l1: return within_slack(sum_over(x_, [](double x) { return std::abs(x); }));
        case Reduce::l2: return within_slack(std::sqrt(squares_about(0)));
        case Reduce::sum_square: return within_slack(squares_about(0));
        case Reduce::log_sum: return estimate_step(StepFunction::log, std::array{sum(1)});
        case Reduce::log_sum_exp: return log_sum_exp();
        case Reduce::argmax: return position(true, false);
        case Reduce::argmin: return position(false, false);
        case Reduce::argmax_last: return position(true, true);
        case Reduce::argmin_last: return position(false, true);
        case Reduce::inverse_rms:
            return within_slack(1 / std::sqrt(squares_about(0) / count_ + reduce.epsilon));
        case Reduce::moments: return output == 0 ? mean_of_moments() : inverse_deviation(reduce.epsilon);
        case Reduce::softmax: break;
        }
        const double total = exponentials_about(largest());
        return output == 0 ? Estimate{largest()} : Estimate::rounded(total, exponential_slack() * total);
    }

private:
    double largest() const { return x_[search(x_, true, false)]; }
    double exponential_slack() const { return (4 + std::log(count_)) * f32_epsilon; }

    double squares_about(double centre) const {
        return sum_over(x_, [&](double x) { return (x - centre) * (x - centre); });
    }

    double exponentials_about(double centre) const {
        return sum_over(x_, [&](double x) { return std::exp(x - centre); });
    }

    Estimate sum(double divisor) const {
        return Estimate::rounded(plain_sum(x_) / divisor, slack_ * finite_magnitude(x_) / divisor);
    }

    // Some orders of multiplication may leave the range of an f64 on the way, and others not.
    Estimate product() const {
        const double binades =
            sum_over(x_, [](double x) { return std::isnormal(x) ? std::abs(std::log2(std::abs(x))) : 0; });
        const double value = std::accumulate(x_.begin(), x_.end(), 1.0, std::multiplies());
        return binades > 1000 ? unbounded : Estimate::rounded(value, slack_ * std::abs(value));
    }

    Estimate log_sum_exp() const {
        const double centre = std::isfinite(largest()) ? largest() : 0;
        return Estimate::rounded(centre + std::log(exponentials_about(centre)), 5 * exponential_slack());
    }

    Estimate mean_of_moments() const {
        const double first = std::isfinite(x_.front()) ? std::abs(x_.front()) : 0;
        return Estimate::rounded(plain_sum(x_) / count_, slack_ * (finite_magnitude(x_) / count_ + first));
    }

    Estimate inverse_deviation(double epsilon) const {
        const double variance = squares_about(plain_sum(x_) / count_) / count_;
        const double error = slack_ * (squares_about(x_.front()) / count_ + epsilon);
        const double value = 1 / std::sqrt(variance + epsilon);
        return Estimate::rounded(
            value, 1 / std::sqrt(std::max(variance - error, 0.0) + epsilon) - value + slack_ * value);
    }

    std::vector<double> x_;
    double count_, slack_;
};

}  // namespace

Shape streaming_result_shape(const Problem &problem) {
    Shape shape = problem.input;
    if (const auto *reduce = std::get_if<Reduce>(&problem.details)) {
        for (const int64_t axis : reduce->axes) {
            shape[axis] = 1;
        }
    } else if (const auto *pool = std::get_if<Pool>(&problem.details)) {
        for (size_t i = 0; i < pool->axes.size(); ++i) {
            const auto &[kernel, stride, dilation, begin, end] = pool->axes[i];
            const int64_t overhang = pool->ceil_mode ? stride - 1 : 0;
            const int64_t last =
                (shape[i + 2] + begin + end + overhang - dilation * (kernel - 1) - 1) / stride;
            shape[i + 2] = last * stride >= shape[i + 2] + begin ? last : last + 1;
        }
    } else {
        const std::vector<AxisMap> &map = std::get<Elementwise>(problem.details).map;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            shape[axis] = map[axis].kind == MapKind::same ? shape[axis] : map[axis].extent;
        }
    }
    return shape;
}

std::vector<Estimate> operands_at(std::span<const Tensor> tensors, std::span<const int64_t> index) {
    std::vector<Estimate> values;
    values.reserve(tensors.size());
    for (const Tensor &tensor : tensors) {
        int64_t flat = 0;
        for (size_t axis = 0; axis < index.size(); ++axis) {
            flat = flat * tensor.shape[axis] + (tensor.shape[axis] == 1 ? 0 : index[axis]);
        }
        values.push_back({tensor.values[flat]});
    }
    return values;
}

StreamingReference::StreamingReference(const Problem &problem, const Operands &operands, int output)
    : problem_(problem), source_(operands.source), others_(operands.others), output_(output) {}

Estimate StreamingReference::at(std::span<const int64_t> index) const {
    return problem_.op == Op::elementwise ? chain_at(std::get<Elementwise>(problem_.details), index)
           : problem_.op == Op::reduce    ? reduction_at(std::get<Reduce>(problem_.details), index)
                                          : pool_at(std::get<Pool>(problem_.details), index);
}

Estimate StreamingReference::chain_at(const Elementwise &elementwise, std::span<const int64_t> index) const {
    Reach reach;
    int linear_axes = 0;
    std::optional<float> outside;
    for (size_t axis = 0; axis < index.size(); ++axis) {
        const auto &[kind, output_extent, scale, offset, divisor, rounded] = elementwise.map[axis];
        const int64_t extent = source_.shape[axis];
        const auto inside = [&](int64_t i) { return std::clamp<int64_t>(i, 0, extent - 1); };
        if (kind == MapKind::same || kind == MapKind::gather) {
            reach.extend(extent, kind == MapKind::same
                                     ? index[axis]
                                     : inside(std::llround(others_.front().values[index[axis]])));
            continue;
        }
        if (rounded) {
            const RoundedReading reading =
                rounded_reading(elementwise.map[axis], *rounded, extent, index[axis]);
            outside = reading.is_outside && elementwise.map[axis].crops() ? rounded->outside : outside;
            if (kind == MapKind::nearest) {
                reach.extend(extent, inside(reading.element));
                continue;
            }
            reach.extend(extent, std::array{Reach::Element{inside(reading.element), 1 - reading.past},
                                            Reach::Element{inside(reading.element + 1), reading.past}});
            ++linear_axes;
            continue;
        }
        const int64_t numerator = scale * index[axis] + offset;
        const int64_t below = floor_div(numerator, divisor);
        if (kind == MapKind::nearest) {
            reach.extend(extent, inside(below));
            continue;
        }
        const int64_t past = below < 0 || below >= extent - 1 ? 0 : numerator - below * divisor;
        const auto share = [&, whole = static_cast<double>(divisor)](int64_t part) {
            return static_cast<double>(part) / whole;
        };
        reach.extend(extent, std::array{Reach::Element{inside(below), share(divisor - past)},
                                        Reach::Element{inside(inside(below) + 1), share(past)}});
        ++linear_axes;
    }
    const std::vector<double> terms = reach.terms(source_);
    if (elementwise.only_moves() && problem_.dtype != elementwise.output_type &&
        converts_by_bits(problem_.dtype, elementwise.output_type)) {
        return {cast_value(terms.front(), problem_.dtype, elementwise.output_type)};
    }
    const Estimate start =
        outside ? Estimate{*outside}
        : linear_axes == 0
            ? Estimate{terms.front()}
            : Estimate::rounded(plain_sum(terms),
                                3 * linear_axes * (f32_epsilon * finite_magnitude(terms) + FLT_TRUE_MIN));
    return estimate_chain(elementwise.chain, start,
                          operands_at(std::span(others_).last(elementwise.chain.operands.size()), index));
}

Estimate StreamingReference::pool_at(const Pool &pool, std::span<const int64_t> index) const {
    Reach reach;
    reach.extend(source_.shape[0], index[0]);
    reach.extend(source_.shape[1], index[1]);
    double padded_count = 1;
    for (size_t i = 0; i < pool.axes.size(); ++i) {
        const auto &[kernel, stride, dilation, begin, end] = pool.axes[i];
        const int64_t extent = source_.shape[i + 2];
        std::vector<Reach::Element> taps;
        int padded_taps = 0;
        for (int64_t tap = 0; tap < kernel; ++tap) {
            const int64_t at = index[i + 2] * stride - begin + tap * dilation;
            padded_taps += at < extent + end ? 1 : 0;
            if (at >= 0 && at < extent) {
                taps.push_back({at});
            }
        }
        reach.extend(extent, taps);
        padded_count *= padded_taps;
    }
    const std::vector<double> terms = reach.terms(source_);
    if (problem_.op == Op::max_pool) {
        return {terms.empty() ? -HUGE_VAL : terms[search(terms, true, false)]};
    }
    const auto count = static_cast<double>(terms.size());
    const double divisor = pool.count_include_pad ? padded_count : count;
    const double error = count * f32_epsilon / 2 * finite_magnitude(terms);
    return finite_magnitude(terms) + error > FLT_MAX
               ? unbounded
               : Estimate::rounded(plain_sum(terms) / divisor, error / divisor);
}

Estimate StreamingReference::reduction_at(const Reduce &reduce, std::span<const int64_t> index) const {
    Reach reach;
    for (size_t axis = 0; axis < index.size(); ++axis) {
        const int64_t extent = source_.shape[axis];
        if (std::ranges::count(reduce.axes, axis) == 0) {
            reach.extend(extent, index[axis]);
            continue;
        }
        std::vector<Reach::Element> all(extent);
        for (int64_t i = 0; i < extent; ++i) {
            all[i].flat = i;
        }
        reach.extend(extent, all);
    }
    return Reducer(reach.terms(source_))(reduce, output_);
}

}  // namespace tilewright
