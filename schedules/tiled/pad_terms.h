// The terms of pad_geometry.h, as expressions.
#pragma once

#include <utility>

#include <Halide.h>

#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {

// Source `n` of the element at `index` of a segment, and whether it has that many. If not, some other source.
std::pair<Halide::Expr, Halide::Expr> nth_source(const Segment &segment, const Halide::Expr &index,
                                                 const Halide::Expr &n);

// Whether every index of the range takes the interior, and nothing else.
Halide::Expr is_clear_of_borders(const PadAxis &axis, const Halide::Range &range);

}  // namespace tilewright
