#include "schedules/tiled/phases.h"

#include "schedules/tiled/stages.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;

// Transposed, weight k joins source i to result i * stride + k * dilation - padding. A phase therefore takes
// the weights with k * dilation = phase + padding (mod stride).
AxisPhase::AxisPhase(const ProductAxis &axis, const Expr &phase)
    : axis_(axis),
      phase_(phase),
      has_any_tap_(Halide::Internal::const_true()),
      first_kernel_index_(0),
      origin_(-i32(axis.padding)) {
    if (!axis.transposed) {
        return;
    }
    const Expr common = i32(ceil_div(axis.result_step, axis.kernel_step));
    const Size inverse = modular_inverse(axis.tap_step, axis.kernel_step);
    const Expr shifted = phase + i32(axis.padding);
    const Expr lowest =
        axis.tap_step.is(1) || inverse.is(0) || inverse.is(1)
            ? shifted / common % i32(axis.kernel_step)
            : cast<int>(cast<int64_t>(shifted / common) * i32(inverse) % i32(axis.kernel_step));
    has_any_tap_ = shifted % common == 0;
    first_kernel_index_ = lowest + i32((axis.kernel_taps - 1) * axis.kernel_step);
    // A phase without taps has no true origin, but its source is still staged. So the origin stays zero where
    // nothing clamps it later, and the `min` keeps its product from overflowing.
    if (axis.reads_padding) {
        const Expr reach =
            may_be(below(axis.kernel, axis.kernel_step)) ? min(lowest, i32(axis.kernel - 1)) : lowest;
        origin_ = (shifted - reach * i32(axis.dilation)) / i32(axis.result_step) -
                  i32((axis.kernel_taps - 1) * axis.tap_step);
    }
}

Expr AxisPhase::has_tap(const Expr &tap) const {
    return !may_be(axis_.kernel %
                   (axis_.is_transformed() ? axis_.kernel_step * axis_.taps : axis_.kernel_step))
               ? has_any_tap_
               : has_any_tap_ && kernel_index(tap) < i32(axis_.kernel);
}

Expr AxisPhase::kernel_index(const Expr &tap) const {
    return axis_.transposed ? first_kernel_index_ - tap * i32(axis_.kernel_step) : tap;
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
