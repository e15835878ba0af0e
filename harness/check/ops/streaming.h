// What the references and the random problems of the streaming ops share.
#pragma once

#include <cfloat>
#include <cmath>

#include "harness/check/ops/ops.h"

namespace tilewright {

inline constexpr double f32_epsilon = FLT_EPSILON;
inline constexpr Estimate unbounded = {0, INFINITY};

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

    const std::vector<Element> &elements() const { return elements_; }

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

double plain_sum(const std::vector<double> &values);
double finite_magnitude(const std::vector<double> &values);

// The position of the best value, where NaN is the best of all.
size_t search(const std::vector<double> &values, bool wants_largest, bool wants_last);

// The values of a chain's operands at one index of its result, to which each tensor broadcasts.
std::vector<Estimate> operands_at(std::span<const Tensor> tensors, std::span<const int64_t> index);

// An op draws its own keys between these two, the second of which draws strides and an output's type.
void draw_input(Streaming &op, int64_t rank, int64_t most_extent, Dice &dice);
void draw_placing(Streaming &op, const Shape &output, Dice &dice);

// A view of a larger tensor whose axes lie in any order. Some are sliced, stepped over or reversed, and in a
// view that is only read, some are broadcast.
Shape draw_strides(const Shape &shape, Dice &dice, bool may_repeat);

Chain draw_chain(const Shape &shape, Dice &dice);

}  // namespace tilewright
