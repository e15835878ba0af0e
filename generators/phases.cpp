#include "generators/phases.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;

// The taps solve  k * dilation = phase + padding (mod stride). There are solutions only if the common factor
// of the stride and the dilation divides the right side. The lowest then comes from a modular inverse, and
// the others follow it at equal steps.
PhaseTaps::PhaseTaps(const SizedAxis &axis, const Expr &phase)
    : kernel_(axis.kernel),
      kernel_step_(ceil_div(axis.stride, gcd(axis.stride, axis.dilation))),
      source_step_(ceil_div(axis.dilation, gcd(axis.stride, axis.dilation))),
      most_(ceil_div(kernel_, kernel_step_)) {
    const Expr common = i32(ceil_div(axis.stride, kernel_step_));
    const Size inverse = modular_inverse(source_step_, kernel_step_);
    const Expr shifted = phase + i32(axis.padding.begin);
    const Expr lowest = source_step_.is(1) || inverse.is(0) || inverse.is(1)
                            ? shifted / common % i32(kernel_step_)
                            : cast<int>(cast<int64_t>(shifted / common) * i32(inverse) % i32(kernel_step_));
    has_any_tap_ = shifted % common == 0;
    first_kernel_index_ = lowest + i32((most_ - 1) * kernel_step_);

    // In a phase without taps, `lowest` may lie far beyond the kernel. The `min` keeps the product from
    // overflowing.
    const Expr reach = may_be(below(kernel_, kernel_step_)) ? min(lowest, i32(kernel_ - 1)) : lowest;
    first_source_offset_ =
        (shifted - reach * i32(axis.dilation)) / i32(axis.stride) - i32((most_ - 1) * source_step_);
}

Expr PhaseTaps::has_tap(const Expr &t) const {
    return may_be(kernel_ % kernel_step_) ? has_any_tap_ && kernel_index(t) < i32(kernel_) : has_any_tap_;
}

Expr PhaseTaps::kernel_index(const Expr &t) const {
    return first_kernel_index_ - t * i32(kernel_step_);
}

Expr PhaseTaps::source_offset(const Expr &t) const {
    return first_source_offset_ + t * i32(source_step_);
}

Phases::Phases(const Convolution &problem, const Expr &phase) {
    const Dimensions sizes(problem);
    Expr remaining = phase;
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        SizedAxis axis = sizes.axes.rbegin()[i];
        const Size source_extent = problem.is_input_gradient() ? sizes.source.rbegin()[i] : axis.input;
        Size result_extent = sizes.result.rbegin()[i];
        if (problem.mode != PadMode::constant) {
            result_extent = axis.padded_input();
            axis.padding = {};
        }
        // With one element in the source, any stride gives the same result. Taking the window's length as the
        // stride leaves each phase at most one tap.
        axis.stride = source_extent.is(1) ? axis.window() : axis.stride;
        const Size phases = lesser(axis.stride, result_extent);
        axes_.push_back({source_extent, axis.kernel, axis.stride, phases, {axis, remaining % i32(phases)}});
        remaining = remaining / i32(phases);
    }
}

Point Phases::source_extents() const {
    Point extents;
    for (const Axis &axis : axes_) {
        extents.push_back(i32(axis.source_extent));
    }
    return extents;
}

Point Phases::most_taps() const {
    Point counts;
    for (const Axis &axis : axes_) {
        counts.push_back(i32(axis.taps.most()));
    }
    return counts;
}

Expr Phases::has_tap(const Point &t) const {
    Expr all = Halide::Internal::const_true();
    for (size_t i = 0; i < axes_.size(); ++i) {
        all = all && axes_[i].taps.has_tap(t[i]);
    }
    return all;
}

Point Phases::kernel_index(const Point &t) const {
    Point k;
    for (size_t i = 0; i < axes_.size(); ++i) {
        k.push_back(clamp(axes_[i].taps.kernel_index(t[i]), 0, i32(axes_[i].kernel) - 1));
    }
    return k;
}

Point Phases::source_offset(const Point &t) const {
    Point offset;
    for (size_t i = 0; i < axes_.size(); ++i) {
        offset.push_back(axes_[i].taps.source_offset(t[i]));
    }
    return offset;
}

Point Phases::position_of(const Point &x) const {
    Point q;
    for (size_t i = 0; i < axes_.size(); ++i) {
        q.push_back(x[i] / i32(axes_[i].stride));
    }
    return q;
}

// The `min` changes nothing. It tells Halide that a result shorter than the stride has fewer phases.
Expr Phases::phase_of(const Point &x) const {
    Expr phase = 0;
    for (size_t i = axes_.size(); i-- > 0;) {
        const Expr phases = i32(axes_[i].phases);
        phase = phase * phases + min(x[i] % i32(axes_[i].stride), phases - 1);
    }
    return phase;
}

}  // namespace tilewright
