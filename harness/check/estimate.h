// Values that a kernel computes in f32, each with the most that the kernel may be off, and how elementwise
// steps carry that error along.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/steps.h"

namespace tilewright {

struct Estimate {
    double value = 0;
    double error = 0;  // Zero asks for this very value. An infinite error allows any, even NaN.

    // An integer has this too, since `value` is rounded to f32.
    std::optional<int64_t> whole = {};
    static Estimate exactly(int64_t whole) { return {static_cast<float>(whole), 0, whole}; }

    // The f32 that is nearest to some number within `error` of `value`. So `error` leaves out that rounding.
    static Estimate rounded(double value, double error = 0);

    // The error of an element of `type` that holds `found`, as a share of its bound. Above 1, it is wrong.
    double share_of(double found, DataType type) const;
    double bound(DataType type) const;
};

// What an element of `type` holds after `value` is stored in it.
double stored_value(double value, DataType type);

// What it holds after a number is converted to it, and after an integer is: the first sticks at the ends of
// the range, and the second keeps its low bits.
int64_t truncated_to(double value, DataType integer_type);
int64_t wrapped_to(int64_t whole, DataType integer_type);

// An integer step on values of its type. `where` takes any value for its condition.
int64_t integer_step_value(const ChainStep &step, int64_t x, int64_t y, int64_t z);

// One step in f64, with no bound. It ignores the arguments that it does not take.
double step_value(StepFunction function, double x, double y, double z);

Estimate estimate_step(StepFunction function, std::span<const Estimate> arguments);
Estimate estimate_chain(const Chain &chain, Estimate start, const std::vector<Estimate> &operands);

}  // namespace tilewright
