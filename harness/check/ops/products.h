// A sum of products in f32, for the ops that are not convolutions but hold a few.
#pragma once

#include "harness/check/ops/streaming.h"

namespace tilewright {

// Its bound holds for any order of the terms, and whether or not their products are rounded.
class SumOfProducts {
public:
    void add(double exact, const Estimate &factor) {
        const double term = exact * factor.value;
        sum_ += term;
        ++terms_;
        if (std::isfinite(term)) {
            magnitude_ += std::abs(term);
            carried_ += std::abs(exact) * factor.error;
        }
        // The sign of an infinite term may be in doubt, or whether it is NaN.
        is_open_ = is_open_ || std::isinf(factor.error) ||
                   (std::isinf(exact) && factor.error > 0 && std::abs(factor.value) <= factor.error);
    }

    Estimate total() const {
        const double error = carried_ + terms_ * (f32_epsilon * (magnitude_ + carried_) + FLT_TRUE_MIN);
        const Estimate sum =
            is_open_ || magnitude_ + error > FLT_MAX ? unbounded : Estimate::rounded(sum_, error);
        return std::isinf(sum.error) ? Estimate{sum_, INFINITY} : sum;
    }

private:
    double sum_ = 0, magnitude_ = 0, carried_ = 0, terms_ = 0;
    bool is_open_ = false;
};

}  // namespace tilewright
