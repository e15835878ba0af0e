#include "schedules/tiled/pad_terms.h"

#include "schedules/tiled/stages.h"

namespace tilewright {

using Halide::Expr;

std::pair<Expr, Expr> nth_source(const Segment &segment, const Expr &index, const Expr &n) {
    Expr source = 0;
    Expr passed = 0;
    for (const Term &term : segment.terms) {
        const Expr applies = !segment.is_mixed ? Halide::Internal::const_true()
                                               : index >= i32(term.begin) && index < i32(term.end);
        const Expr count = select(applies, i32(term.repeat), 0);
        source = select(n >= passed && n < passed + count,
                        i32(term.origin) + i32(term.slope) * index + n - passed, source);
        passed += count;
    }
    return {source, segment.is_mixed ? n < passed : Halide::Internal::const_true()};
}

Expr is_clear_of_borders(const PadAxis &axis, const Halide::Range &range) {
    const Expr end = range.min + range.extent;
    Expr is_clear = range.min >= i32(axis.interior.begin) && end <= i32(axis.interior.end);
    for (const Term &border : axis.borders) {
        is_clear = is_clear && (range.min >= i32(border.end) || end <= i32(border.begin));
    }
    return is_clear;
}

}  // namespace tilewright
