// The error bounds of docs/numerics.md, and which of them a kernel must meet on given data.
#pragma once

#include "harness/check/reference.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

enum class Tolerance {
    exact,
    summation,        // The bound of direct sums, which grows with the square root of K.
    worst_summation,  // The looser bound of direct sums that holds however the roundings fall.
    transform,        // The next bound, and also that of `math=fast` on unit-normal data, scaled to the data.
    window,           // A share of the filter's L2 norm times the largest magnitude in the window.
    one_signed_window,  // The same, with the L1 norm.
};

// What a plan's kernel must meet on unit-normal data.
Tolerance tolerance_of(const Plan &plan);

// What the checker is told of a kernel.
struct Promise {
    Tolerance on_normal_data = Tolerance::summation;
    // The greatest ratio of a tile to a window that the kernel transforms. Fills aim at it, but no bound
    // depends on it.
    double tile_ratio = 16;
};
inline constexpr Promise direct_sums;
Promise promise_of(const Problem &problem, const Plan &plan);

// What is known of some operands, from the kindest to a sum to the least kind.
enum class DataKind {
    whole,     // Small random integers, whose direct sums are exact.
    normal,    // Every element of a tensor is drawn alike, with a mean of zero.
    diffuse,   // The roundings of a sum fall randomly, and none of its terms outweighs all the others.
    constant,  // The terms of a sum are equal, so its roundings fall alike.
    any,
};

// What a kernel that meets `on_normal_data` must meet on these operands.
Tolerance tolerance_on(const Problem &problem, const Operands &operands, DataKind kind,
                       Tolerance on_normal_data);

// One element of the reference, and how far a kernel may stray from it.
class Allowance {
public:
    Allowance(const Reference &reference, std::span<const int64_t> index, DataType type, Tolerance tolerance);

    double exact_value() const { return estimate_ ? estimate_->value : exact_.value; }
    std::optional<int64_t> exact_whole() const { return estimate_ ? estimate_->whole : std::nullopt; }
    double bound() const;

    // The error of `value` as a share of its bound. Above 1, it is wrong.
    double share_of(double value) const;

private:
    bool may_overflow() const;
    double unrounded_bound() const;
    Estimate before_steps() const;

    // A streaming op and a convolution with steps are held to this. The fields below then describe the
    // latter's sum.
    std::optional<Estimate> estimate_;
    Exact exact_;
    DataType type_;
    double in_sum_ = 0;  // The bound on the sum, before the activation. Zero asks for the exact sum.

    // Where a weight that is not finite meets padding, zeros make NaN of it. Or the gradients of an element's
    // copies are added up first, and then infinities of both signs do not.
    bool may_be_nan_ = false;
    bool may_be_infinite_ = false;
};

}  // namespace tilewright
