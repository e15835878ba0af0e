// The terms of gather.h, as expressions.
#pragma once

#include <utility>

#include <Halide.h>

#include "schedules/tiling/gather.h"

namespace tilewright {

// Source `n` of the element at `index` of a segment, and whether it has that many. If not, some other source.
std::pair<Halide::Expr, Halide::Expr> nth_source(const Segment &segment, const Halide::Expr &index,
                                                 const Halide::Expr &n);

// Whether every index of the range takes the interior, and nothing else.
Halide::Expr is_clear_of_borders(const GatherAxis &axis, const Halide::Range &range);

}  // namespace tilewright
