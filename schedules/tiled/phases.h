// Which weights and which source elements the taps of a stride phase meet. See contraction.h for the terms.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

class AxisPhase {
public:
    AxisPhase(const ProductAxis &axis, const Halide::Expr &phase);

    const ProductAxis &axis() const { return axis_; }

    // Phases differ in their number of taps, and some have none.
    Halide::Expr has_tap(const Halide::Expr &tap) const;
    Halide::Expr kernel_index(const Halide::Expr &tap) const;

    // Either may lie outside its tensor.
    Halide::Expr source_index(const Halide::Expr &position, const Halide::Expr &tap,
                              const Halide::Expr &in_tile = 0) const;
    Halide::Expr result_index(const Halide::Expr &position, const Halide::Expr &in_tile) const;

    // Of an undilated axis: how far the window lies past that of phase 0.
    Halide::Expr stagger() const;

private:
    Halide::Expr untransformed(const Halide::Expr &position, const Halide::Expr &in_tile) const;

    ProductAxis axis_;
    Halide::Expr phase_;
    Halide::Expr has_any_tap_;
    Halide::Expr first_kernel_index_;
    Halide::Expr origin_;
};

struct StridePhase {
    AxisPhase depth, height, width;

    // `phase_in_n` is the width's phase where phases are part of N.
    StridePhase(const Contraction &product, const Halide::Expr &phase, const Halide::Expr &phase_in_n = 0);
};

}  // namespace tilewright
