#include <algorithm>
#include <numeric>

#include "harness/check/ops/streaming.h"

namespace tilewright {
namespace {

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

Estimate reduce_integers(const Reduce &op, const Tensor &source, const Reach &reach) {
    std::vector<int64_t> x;
    uint64_t total = op.kind == Reduce::product ? 1 : 0;
    for (const Reach::Element &element : reach.elements()) {
        const Estimate own = source.at(element.flat);
        const int64_t whole = x.emplace_back(own.whole.value_or(truncated_to(own.value, op.dtype)));
        const auto bits = static_cast<uint64_t>(whole);
        total = op.kind == Reduce::product           ? total * bits
                : op.kind == Reduce::sum_square      ? total + bits * bits
                : op.kind == Reduce::l1 && whole < 0 ? total - bits
                                                     : total + bits;
    }
    auto result = static_cast<int64_t>(total);
    switch (op.kind) {
    case Reduce::mean: result /= std::ssize(x); break;
    case Reduce::max: result = std::ranges::max(x); break;
    case Reduce::min: result = std::ranges::min(x); break;
    case Reduce::argmax: result = std::ranges::max_element(x) - x.begin(); break;
    case Reduce::argmin: result = std::ranges::min_element(x) - x.begin(); break;
    case Reduce::argmax_last: result = x.rend() - std::max_element(x.rbegin(), x.rend()) - 1; break;
    case Reduce::argmin_last: result = x.rend() - std::min_element(x.rbegin(), x.rend()) - 1; break;
    default: break;
    }
    return Estimate::exactly(
        std::clamp(result, truncated_to(-HUGE_VAL, op.output_type), truncated_to(HUGE_VAL, op.output_type)));
}

}  // namespace

ReferenceShapes shapes_of(const Reduce &op) {
    Shape result = op.input;
    for (const int64_t axis : op.axes) {
        result[axis] = 1;
    }
    return {op.input, {}, result};
}

Estimator estimator(const Reduce &op, const Operands &operands, int output) {
    return [op, &operands, output](std::span<const int64_t> index) {
        Reach reach;
        for (size_t axis = 0; axis < index.size(); ++axis) {
            const int64_t extent = operands.source.shape[axis];
            if (std::ranges::count(op.axes, axis) == 0) {
                reach.extend(extent, index[axis]);
                continue;
            }
            std::vector<Reach::Element> all(extent);
            for (int64_t i = 0; i < extent; ++i) {
                all[i].flat = i;
            }
            reach.extend(extent, all);
        }
        if (op.is_exact()) {
            return reduce_integers(op, operands.source, reach);
        }
        return Reducer(reach.terms(operands.source))(op, output);
    };
}

void draw(Reduce &op, Dice &dice, const DrawLimits &limits) {
    draw_input(op, dice.between(1, 6), 8 * limits.extent, dice);
    op.kind = dice.up_to(Reduce::softmax);
    const int64_t first = dice.between(0, std::ssize(op.input) - 1);
    for (int64_t axis = 0; axis < std::ssize(op.input); ++axis) {
        if (axis == first || (!op.finds_index() && dice.one_in(2))) {
            op.axes.push_back(axis);
        }
    }
    op.epsilon = op.has_epsilon() && !dice.one_in(4) ? 1e-5F : 0;
    draw_placing(op, shapes_of(op).result, dice);
}

}  // namespace tilewright
