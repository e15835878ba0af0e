// The stride phases of a transposed convolution. Along one axis, tap k of the kernel joins element p of the
// source to element
//
//   x = p * stride + k * dilation - padding
//
// of the result. So the elements x = q * stride + phase meet only the taps for which k * dilation and
// phase + padding leave the same remainder by the stride. With three taps, a stride of 2 and a padding of 1:
//
//   phase 0:  result(2q)     = source(q) * weight(1)
//   phase 1:  result(2q + 1) = source(q) * weight(2) + source(q + 1) * weight(0)
//
// A phase numbers its own taps t = 0, 1, ... forwards through the source, and so backwards through the
// kernel. The definitions and the tuned forms both use this file.
#pragma once

#include <vector>

#include <Halide.h>

#include "generators/coordinates.h"

namespace tilewright {

// The taps of one phase along one axis.
class PhaseTaps {
public:
    // It reads the kernel, stride, dilation and padding of `axis`.
    PhaseTaps(const SizedAxis &axis, const Halide::Expr &phase);

    Size most() const { return most_; }  // No phase has more taps.
    Halide::Expr has_tap(const Halide::Expr &t) const;
    Halide::Expr kernel_index(const Halide::Expr &t) const;

    // At position q, tap t reads element q + source_offset(t) of the source, which may lie outside it.
    Halide::Expr source_offset(const Halide::Expr &t) const;
    Halide::Expr first_source_offset() const { return first_source_offset_; }

private:
    Size kernel_;
    Size kernel_step_, source_step_;  // These lead from one tap of a phase to the next.
    Size most_;
    Halide::Expr has_any_tap_, first_kernel_index_, first_source_offset_;
};

// The same along all the axes of a `conv_transpose` or a `conv_grad_input`. One number stands for a phase
// along each axis. With a `padding_mode`, the result is the gradient of the padded input.
class Phases {
public:
    Phases(const Convolution &problem, const Halide::Expr &phase);

    Point source_extents() const;
    Point most_taps() const;

    Halide::Expr has_tap(const Point &t) const;
    Point kernel_index(const Point &t) const;  // It lies within the kernel even if the phase has no such tap.
    Point source_offset(const Point &t) const;

    // These split an element of the result into its q and its phase.
    Point position_of(const Point &x) const;
    Halide::Expr phase_of(const Point &x) const;

private:
    struct Axis {
        Size source_extent, kernel, stride, phases;
        PhaseTaps taps;
    };
    std::vector<Axis> axes_;
};

}  // namespace tilewright
