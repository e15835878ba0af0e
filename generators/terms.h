// The terms of gather.h, as expressions.
#pragma once

#include <utility>

#include <Halide.h>

#include "schedules/tiling/gather.h"

namespace tilewright {

// Whether a segment has terms that do not apply throughout it.
bool is_mixed(const Segment &segment);

// Source `n` of the element at `index` of a segment, and whether it has that many. If not, some other source.
std::pair<Halide::Expr, Halide::Expr> nth_source(const Segment &segment, const Halide::Expr &index,
                                                 const Halide::Expr &n);

}  // namespace tilewright
