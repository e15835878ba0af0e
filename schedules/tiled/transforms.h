// Winograd's transforms, one axis at a time.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {

// Within a Winograd tile: along the width, the height and the depth.
using AxisIndices = std::array<Halide::Expr, 3>;
using TileFunction = std::function<Halide::Expr(const AxisIndices &)>;

std::array<ProductAxis, 3> axes_of(const Contraction &product);

// A point's number runs through the width first.
AxisIndices point_indices(const Contraction &product, const Halide::Expr &point);
Halide::Expr point_number(const Contraction &product, const AxisIndices &indices);

// Defines `tile` transformed along each transformed axis in turn, by that axis's `matrix`, and returns the
// stages: Funcs of (lane, v.in_tile..., others...).
std::vector<TransformStage> define_transform(const std::string &name, const Contraction &product,
                                             Matrix WinogradMatrices::*matrix, const TileVars &v,
                                             const Halide::Var &lane, const std::vector<Halide::Var> &others,
                                             TileFunction tile);

}  // namespace tilewright
