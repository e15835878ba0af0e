// Padding, in both directions: which element of a tensor an index beyond its ends stands for, and which
// padded elements were copied from a given one. The definitions and the tuned forms both use it.
#pragma once

#include <vector>

#include <Halide.h>

#include "generators/coordinates.h"
#include "problem/pad_terms.h"

namespace tilewright {

// An index that is safe to load from. If `is_inside` is false, a fill value must take the element's place.
struct Padded {
    Halide::Expr index, is_inside;
};

// Maps any index onto an axis of `extent` elements, as the mode says.
Padded pad_index(const Halide::Expr &index, const Halide::Expr &extent, PadMode mode);

// The tensor, continued without end beyond `region`, which bounds its first axes. `fill` is for
// PadMode::constant.
Halide::Func padded(const Halide::Func &tensor, const Halide::Region &region, PadMode mode, double fill);

// The same for a tensor that starts at the origin, with a fill of zero.
Halide::Func padded(const Halide::Func &tensor, const Point &extents, PadMode mode);

// Of the sources that `terms` give the element at `index`, this is number `n`, counting from zero.
struct NthSource {
    Halide::Expr index;  // If the element has fewer sources than that, this is some other number.
    Halide::Expr exists;
};

// `all_apply` promises that the range of every term holds `index`, and that source `n` exists.
NthSource nth_source(const std::vector<Term> &terms, const Halide::Expr &index, const Halide::Expr &n,
                     bool all_apply = false);

// The copies that a problem's padding makes of each element `x` of its input. `r` counts them along each
// axis.
class Copies {
public:
    Copies(const Dimensions &sizes, PadMode mode);

    Point most() const;  // No element has more.
    Halide::Expr exists(const Point &x, const Point &r) const;
    Point position(const Point &x, const Point &r) const;  // In the padded tensor.

private:
    struct Axis {
        std::vector<Term> terms;
        Size padded_extent;
    };
    std::vector<Axis> axes_;
};

// The gradient of padding, which is a `pad_grad`, and the end of a convolution's input gradient.
Halide::Func sum_of_copies(const Dimensions &sizes, PadMode mode, DataType type,
                           const Halide::Func &grad_output);

}  // namespace tilewright
