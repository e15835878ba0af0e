#include "harness/check/bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "harness/check/fused_input.h"
#include "problem/narrow_float.h"
#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double epsilon = std::numeric_limits<float>::epsilon();

// These are the shares of a window's norms that a transform may lose.
constexpr double l2_share = 0x1p-8;
constexpr double l1_share = 0x1p-7;
constexpr double weight_gradient_l1_share = 0x1p-11;

// A window's transformed products are added up serially, so past this many a constant loses more in
// proportion.
constexpr double most_terms_at_l1_share = 8192;

// A few values of the other sign cancel too little to help, so this allows a quarter of them.
bool is_one_signed(const Tensor &tensor) {
    const int64_t negative = std::ranges::count_if(tensor.values, [](float value) { return value < 0; });
    const int64_t positive = std::ranges::count_if(tensor.values, [](float value) { return value > 0; });
    return 3 * std::min(negative, positive) <= std::max(negative, positive);
}

double one_signed_share(const Reference &reference) {
    const auto terms = static_cast<double>(reference.most_products());
    return reference.convolution()->is_weight_gradient()
               ? weight_gradient_l1_share
               : l1_share * std::max(1.0, terms / most_terms_at_l1_share);
}

double direct_bound(const Exact &exact, const Convolution *convolution, Tolerance tolerance) {
    if ((tolerance == Tolerance::exact || exact.terms <= 1) && exact.own_roundings == 0) {
        return 0;
    }
    const auto terms = static_cast<double>(exact.terms);
    const double usual = 1 + std::sqrt(terms);
    const double worst =
        convolution != nullptr && convolution->packs_weights() ? std::max(usual, terms / 2) : 4 * usual;
    return (tolerance == Tolerance::worst_summation ? worst : usual) * epsilon * exact.magnitude;
}

double transform_bound(const Exact &exact, const Reference &reference, Norms norms, Tolerance tolerance) {
    if (norms.l1 == 0 && exact.own_roundings == 0) {
        return 0;
    }
    const double bound = tolerance == Tolerance::one_signed_window ? one_signed_share(reference) * norms.l1
                                                                   : l2_share * norms.l2;
    return tolerance == Tolerance::transform ? std::min(bound, fast_math_error * reference.typical_result())
                                             : bound;
}

}  // namespace

Tolerance tolerance_of(const Plan &plan) {
    return plan.is_winograd() ? Tolerance::transform : Tolerance::summation;
}

Promise promise_of(const Problem &problem, const Plan &plan) {
    if (!plan.is_winograd()) {
        return direct_sums;
    }
    const auto *gradient = std::get_if<WeightGradientPlan>(&plan);
    const Contraction product =
        gradient != nullptr ? make_contraction(problem.get<Convolution>(), *gradient)
                            : make_contraction(problem.get<Convolution>(), std::get<ConvolutionPlan>(plan));
    return {Tolerance::transform, most_tile_ratio(product)};
}

Tolerance tolerance_on(const Problem &problem, const Operands &operands, DataKind kind,
                       Tolerance on_normal_data) {
    const auto *convolution = problem.as<Convolution>();
    if (convolution != nullptr && convolution->fusion.changes_input()) {
        // Steps can make any kind of data, and upsampling repeats a window's terms.
        const FusedInput input(*convolution, operands);
        const bool stays_whole = kind == DataKind::whole && convolution->fusion.input_chain.empty();
        return tolerance_on(input.problem, input.operands, stays_whole ? kind : DataKind::any,
                            on_normal_data);
    }
    if (on_normal_data == Tolerance::transform && convolution != nullptr &&
        !is_hand_made(*convolution, operands.weight)) {
        return kind <= DataKind::normal ? Tolerance::transform
               : is_one_signed(operands.source) && is_one_signed(operands.weight)
                   ? Tolerance::one_signed_window
                   : Tolerance::window;
    }
    if (kind == DataKind::whole) {
        return Tolerance::exact;
    }
    // A window is added up serially. Sums over positions go in blocks, and so keep their bound on constants.
    const DataKind least_kind = problem->packs_weights() ? DataKind::diffuse : DataKind::constant;
    return kind <= least_kind ? Tolerance::summation : Tolerance::worst_summation;
}

Allowance::Allowance(const Reference &reference, std::span<const int64_t> index, DataType type,
                     Tolerance tolerance)
    : type_(type) {
    if (reference.estimator()) {
        estimate_ = reference.estimator()(index);
        return;
    }
    const Convolution *convolution = reference.convolution();
    if (convolution != nullptr && convolution->is_quantised()) {
        estimate_ = reference.after_steps(reference.whole_sum(index), index);
        return;
    }
    exact_ = reference.at(index);
    in_sum_ = tolerance < Tolerance::transform
                  ? direct_bound(exact_, convolution, tolerance)
                  : transform_bound(exact_, reference, reference.window_norms().at(index), tolerance);
    may_be_nan_ = exact_.meets_padding && !reference.window_norms().filter_is_finite(index);
    may_be_infinite_ = may_be_nan_ && std::isnan(exact_.value) && convolution->is_input_gradient() &&
                       convolution->mode != PadMode::constant;
    // An element that the input's steps leave in doubt may also differ in sign, which an infinite weight
    // would show.
    const double input_error = reference.input_error(index);
    if (std::isinf(input_error)) {
        estimate_ = {0, infinity};
        return;
    }
    in_sum_ += input_error;
    // A product that underflows is rounded to a multiple of the least subnormal, however small it is.
    if (in_sum_ > 0) {
        in_sum_ += static_cast<double>(exact_.terms) * std::numeric_limits<float>::denorm_min();
    }
    // The sum with the bias is rounded to f32. That is a rounding of its own only if another follows it.
    if (exact_.bias != 0 && (exact_.own_roundings > 0 || (in_sum_ > 0 && type != DataType::f32))) {
        in_sum_ += unit_in_last_place(std::abs(exact_.sum) + in_sum_, DataType::f32) / 2;
    }
    if (convolution != nullptr && !convolution->fusion.chain.empty()) {
        estimate_ = reference.after_steps(before_steps(), index);
    }
}

// Terms as large as these overflow in some orders of addition and not in others.
bool Allowance::may_overflow() const {
    return (exact_.magnitude + std::abs(exact_.bias)) * (1 + static_cast<double>(exact_.terms) * epsilon) >
           std::numeric_limits<float>::max();
}

double Allowance::unrounded_bound() const {
    return exact_.gain * in_sum_ + exact_.own_roundings * epsilon * std::abs(exact_.value);
}

Estimate Allowance::before_steps() const {
    if (!std::isfinite(exact_.sum)) {
        return {exact_.value};
    }
    // A sum of zero may have either sign, which a division would tell apart.
    const double least_error = exact_.value == 0 ? std::numeric_limits<float>::denorm_min() : 0;
    return may_overflow() ? Estimate{0, infinity}
                          : Estimate::rounded(exact_.value, std::max(unrounded_bound(), least_error));
}

double Allowance::bound() const {
    if (estimate_) {
        return estimate_->bound(type_);
    }
    const double unrounded = unrounded_bound();
    return unrounded + unit_in_last_place(std::abs(exact_.value) + unrounded, type_) / 2;
}

double Allowance::share_of(double value) const {
    if (estimate_) {
        return std::isnan(value) && may_be_nan_ ? 0 : estimate_->share_of(value, type_);
    }
    if (value == exact_.value || (std::isnan(value) && (may_be_nan_ || std::isnan(exact_.value))) ||
        (std::isinf(value) && may_be_infinite_)) {
        return 0;
    }
    if (!std::isfinite(exact_.sum) || (in_sum_ == 0 && exact_.own_roundings == 0)) {
        return value == round_to(exact_.value, type_) ? 0 : infinity;
    }
    if (may_overflow()) {
        return 0;
    }
    if (std::isinf(value)) {
        // An infinity stands for the power of two after the type's largest value, and for all beyond.
        const double overflow = largest_value(type_) + unit_in_last_place(value, type_);
        return std::max(overflow - (value > 0 ? exact_.value : -exact_.value), 0.0) / bound();
    }
    return std::isnan(value) ? infinity : std::abs(value - exact_.value) / bound();
}

}  // namespace tilewright
