// Winograd's transforms are separable, so each is defined as one stage for each axis.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {

// These are indices within a Winograd tile, along its width, its height and its depth.
using AxisIndices = std::array<Halide::Expr, 3>;
using TileFunction = std::function<Halide::Expr(const AxisIndices &)>;

std::array<ProductAxis, 3> axes_of(const Contraction &product);

// The points of a transformed tile are numbered with the width running fastest.
AxisIndices point_indices(const Contraction &product, const Halide::Expr &point);
Halide::Expr point_number(const Contraction &product, const AxisIndices &indices);

// Defines `tile` transformed along each transformed axis in turn, by that axis's `matrix`, and returns the
// stages: Funcs of (lane, v.in_tile..., others...).
std::vector<TransformStage> define_transform(const std::string &name, const Contraction &product,
                                             Matrix WinogradMatrices::*matrix, const TileVars &v,
                                             const Halide::Var &lane, const std::vector<Halide::Var> &others,
                                             TileFunction tile);

}  // namespace tilewright
