#include "generators/padding.h"

#include "generators/numerics.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;

Padded pad_index(const Expr &index, const Expr &extent, PadMode mode) {
    const Expr last = extent - 1;
    const Expr always = Halide::Internal::const_true();
    switch (mode) {
    case PadMode::constant: return {clamp(index, 0, last), index >= 0 && index <= last};
    case PadMode::reflect: return {clamp(min(max(index, -index), 2 * last - index), 0, last), always};
    case PadMode::symmetric:
        return {clamp(min(max(index, -1 - index), last + extent - index), 0, last), always};
    case PadMode::circular: return {index % extent, always};
    case PadMode::replicate: break;
    }
    return {clamp(index, 0, last), always};
}

// `likely` lets Halide give the interior a loop of its own, which tests nothing.
Func padded(const Func &tensor, const Halide::Region &region, PadMode mode, double fill) {
    const Point x = variables(tensor.dimensions());
    Point inside = x;
    Expr is_inside = Halide::Internal::const_true();
    for (size_t axis = 0; axis < region.size(); ++axis) {
        const auto &[first, extent] = region[axis];
        const Padded mapped = pad_index(x[axis] - first, extent, mode);
        inside[axis] = clamp(likely(x[axis]), first, first + extent - 1);
        if (mode != PadMode::constant && mode != PadMode::replicate) {
            inside[axis] =
                select(x[axis] < first || x[axis] >= first + extent, first + mapped.index, inside[axis]);
        }
        is_inside = is_inside && mapped.is_inside;
    }
    Func continued("padded");
    continued(x) =
        mode == PadMode::constant ? filled_unless(is_inside, tensor(inside), fill) : tensor(inside);
    return continued;
}

Func padded(const Func &tensor, const Point &extents, PadMode mode) {
    Halide::Region region;
    for (const Expr &extent : extents) {
        region.emplace_back(0, extent);
    }
    return padded(tensor, region, mode, 0);
}

NthSource nth_source(const std::vector<Term> &terms, const Expr &index, const Expr &n, bool all_apply) {
    const Expr always = Halide::Internal::const_true();
    Expr source = 0;
    Expr passed = 0;
    for (const Term &term : terms) {
        const Expr applies = all_apply ? always : index >= i32(term.begin) && index < i32(term.end);
        const Expr count = select(applies, i32(term.repeat), 0);
        source = select(n >= passed && n < passed + count,
                        i32(term.origin) + i32(term.slope) * index + n - passed, source);
        passed += count;
    }
    return {source, all_apply ? always : n < passed};
}

Copies::Copies(const Dimensions &sizes, PadMode mode) {
    // A convolution lists a padding for its spatial axes alone.
    std::vector<BasicPadding<Size>> paddings = sizes.padding;
    paddings.insert(paddings.begin(), sizes.input.size() - paddings.size(), {});
    for (size_t axis = paddings.size(); axis-- > 0;) {
        const PadTerms forward(sizes.input[axis], paddings[axis], mode);
        std::vector<Term> terms = {inverse(forward.interior)};
        for (const Term &border : forward.borders) {
            terms.push_back(inverse(border));
        }
        axes_.push_back({terms, forward.padded_extent});
    }
}

Point Copies::most() const {
    Point counts;
    for (const Axis &axis : axes_) {
        counts.push_back(i32(source_count(axis.terms)));
    }
    return counts;
}

Expr Copies::exists(const Point &x, const Point &r) const {
    Expr all = Halide::Internal::const_true();
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
        all = all && nth_source(axes_[axis].terms, x[axis], r[axis]).exists;
    }
    return all;
}

Point Copies::position(const Point &x, const Point &r) const {
    Point place;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
        const auto &[terms, padded_extent] = axes_[axis];
        place.push_back(clamp(nth_source(terms, x[axis], r[axis]).index, 0, i32(padded_extent) - 1));
    }
    return place;
}

}  // namespace tilewright
