// Expressions for the segments that pad_geometry.h cuts an axis into.
#pragma once

#include <Halide.h>

#include "generators/padding.h"
#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {

// Source `n` of the element at `index` of a segment.
NthSource nth_source(const Segment &segment, const Halide::Expr &index, const Halide::Expr &n);

// Whether every index of the range takes its one source from the interior, and none from a border.
Halide::Expr is_clear_of_borders(const PadAxis &axis, const Halide::Range &range);

}  // namespace tilewright
