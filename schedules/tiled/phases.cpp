#include "schedules/tiled/phases.h"

namespace tilewright {

using Halide::Expr;

AxisPhase::AxisPhase(const ProductAxis &axis, const Expr &phase)
    : axis_(axis), phase_(phase), origin_(-i32(axis.padding)) {
    if (!axis.transposed) {
        return;
    }
    taps_.emplace(SizedAxis{.kernel = axis.kernel,
                            .stride = axis.result_step,
                            .dilation = axis.dilation,
                            .padding = {.begin = axis.padding}},
                  phase);
    // A phase without taps has no true origin, but its source is still staged. So the origin stays zero
    // unless padding clamps it later.
    if (axis.reads_padding) {
        origin_ = taps_->first_source_offset();
    }
}

Expr AxisPhase::has_tap(const Expr &tap) const {
    if (taps_) {
        // If a phase may have no tap at all, the test can single out another. Halide would then read the
        // source's panel at that constant, and widen the panel to reach it. It learns nothing from a count of
        // bits, which LLVM removes.
        const bool may_have_none =
            may_be(below(axis_.kernel, axis_.result_step)) || !gcd(axis_.result_step, axis_.dilation).is(1);
        return may_have_none ? popcount(Halide::cast<uint32_t>(taps_->has_tap(tap))) != 0
                             : taps_->has_tap(tap);
    }
    // A transform splits a strided window into dense ones of equal length, which may reach past the kernel.
    return axis_.is_transformed() && may_be(axis_.kernel % axis_.taps) ? tap < i32(axis_.kernel)
                                                                       : Halide::Internal::const_true();
}

Expr AxisPhase::kernel_index(const Expr &tap) const {
    return taps_ ? taps_->kernel_index(tap) : tap;
}

Expr AxisPhase::untransformed(const Expr &position, const Expr &in_tile) const {
    const Expr spacing = i32(axis_.spacing);
    return (position / spacing * i32(axis_.outputs) + in_tile) * spacing + position % spacing;
}

Expr AxisPhase::source_index(const Expr &position, const Expr &tap, const Expr &in_tile) const {
    return untransformed(position, in_tile) * i32(axis_.position_step) + tap * i32(axis_.tap_step) + origin_;
}

Expr AxisPhase::result_index(const Expr &position, const Expr &in_tile) const {
    return untransformed(position, in_tile) * i32(axis_.result_step) + phase_ - i32(axis_.result_shift);
}

Expr AxisPhase::stagger() const {
    return (phase_ + i32(axis_.padding % axis_.result_step)) / i32(axis_.result_step);
}

StridePhase::StridePhase(const Contraction &product, const Expr &phase, const Expr &phase_in_n)
    : depth(product.depth,
            phase / i32(product.width.phases * product.height.phases) % i32(product.depth.phases)),
      height(product.height, phase / i32(product.width.phases) % i32(product.height.phases)),
      width(product.width, phase % i32(product.width.phases) + phase_in_n) {}

}  // namespace tilewright
