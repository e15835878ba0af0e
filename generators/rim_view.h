// The source and the result, as the second pass of rim.h sees them.
#pragma once

#include <array>

#include "generators/buffers.h"
#include "schedules/stages.h"
#include "schedules/tiling/geometry.h"
#include "schedules/tiling/rim.h"

namespace tilewright {

using SpatialIndex = std::array<Halide::Expr, 3>;  // Depth, height and width.

SpatialIndex rim_element(const Rim &rim, const Halide::Expr &position);
SpatialIndex rim_tap(const Rim &rim, const Halide::Expr &tap);

// Defines `stages.source` as a sum, of what one tap brings to an element and to each of its copies in the
// padding. `load` gives an f32.
void define_rim_source(ContractionStages &stages, const Problem &problem, const Geometry &geometry,
                       const Load &load);

}  // namespace tilewright
