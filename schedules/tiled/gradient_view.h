// A patch's view of the output's gradient, which a weight gradient multiplies its source by.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiled/transforms.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// The output's channel for an index along N.
Halide::Expr output_channel(const Geometry &forward, const Halide::Expr &n, const Halide::Expr &set);

struct GradientIndex {
    Halide::Expr lane;
    AxisIndices in_tile;
    Halide::Expr column, row;  // Rows count on through the patch's planes.
    Halide::Expr n_tile, set, patch;
};

// Gives the element as it is stored. A Winograd tile that reaches past the output finds zeros there.
Halide::Expr gradient_element(const Convolution &problem, const Geometry &forward, const GradientIndex &index,
                              const Load &load);

}  // namespace tilewright
