// Which weights and which source elements the taps of a tuned product meet. This extends the stride phases of
// generators/phases.h to a forward convolution, which has one phase, and to Winograd's tiles. contraction.h
// explains the terms.
#pragma once

#include <optional>

#include <Halide.h>

#include "generators/phases.h"
#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

class AxisPhase {
public:
    AxisPhase(const ProductAxis &axis, const Halide::Expr &phase);

    const ProductAxis &axis() const { return axis_; }

    // Phases differ in their number of taps, and some have none.
    Halide::Expr has_tap(const Halide::Expr &tap) const;
    Halide::Expr kernel_index(const Halide::Expr &tap) const;

    // Either index may lie outside its tensor. `in_tile` counts elements within a Winograd tile.
    Halide::Expr source_index(const Halide::Expr &position, const Halide::Expr &tap,
                              const Halide::Expr &in_tile = 0) const;
    Halide::Expr result_index(const Halide::Expr &position, const Halide::Expr &in_tile) const;

    // How far this phase's window lies past that of phase 0. The axis must not be dilated.
    Halide::Expr stagger() const;

private:
    Halide::Expr untransformed(const Halide::Expr &position, const Halide::Expr &in_tile) const;

    ProductAxis axis_;
    Halide::Expr phase_;
    std::optional<PhaseTaps> taps_;  // Only a transposed axis has them.
    Halide::Expr origin_;            // The source element that tap 0 reads at position 0.
};

struct StridePhase {
    AxisPhase depth, height, width;

    // `phase_in_n` is the width's phase where phases are part of N.
    StridePhase(const Contraction &product, const Halide::Expr &phase, const Halide::Expr &phase_in_n = 0);
};

}  // namespace tilewright
