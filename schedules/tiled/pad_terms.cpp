#include "schedules/tiled/pad_terms.h"

namespace tilewright {

using Halide::Expr;

NthSource nth_source(const Segment &segment, const Expr &index, const Expr &n) {
    return nth_source(segment.terms, index, n, !segment.is_mixed);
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
