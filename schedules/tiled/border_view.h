// A border pass (see border.h) numbers the border's elements in one long row, and the kernel's taps along the
// depth. These functions map those numbers back to the tensors.
#pragma once

#include <array>

#include "schedules/tiled/buffers.h"
#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

using SpatialIndex = std::array<Halide::Expr, 3>;  // It holds the depth, the height and the width.

SpatialIndex border_element(const Border &border, const Halide::Expr &position);
SpatialIndex border_tap(const Border &border, const Halide::Expr &tap);

// Defines `stages.source`. Its value for one element and one tap is the sum of the output gradients that the
// tap brings to the element and to each of its copies in the padding. `read` must give an f32.
void define_border_source(ContractionStages &stages, const Convolution &problem, const Geometry &geometry,
                          const ReadElement &read);

}  // namespace tilewright
