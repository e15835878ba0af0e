// The source and the result, as the second pass of border.h sees them.
#pragma once

#include <array>

#include "schedules/tiled/buffers.h"
#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

using SpatialIndex = std::array<Halide::Expr, 3>;  // Depth, height and width.

SpatialIndex border_element(const Border &border, const Halide::Expr &position);
SpatialIndex border_tap(const Border &border, const Halide::Expr &tap);

// Defines `stages.source` as a sum, of what one tap brings to an element and to each of its copies in the
// padding. `load` gives an f32.
void define_border_source(ContractionStages &stages, const Problem &problem, const Geometry &geometry,
                          const Load &load);

}  // namespace tilewright
