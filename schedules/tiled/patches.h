// These functions turn the numbers of a patch and of a register tile into positions of the product.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// A position may be counted from the corner of its patch, or from that of the whole product.
struct Position {
    Halide::Expr plane, row, column;
};

Position patch_origin(const Geometry &geometry, const Halide::Expr &patch);

// Gives position `m` of a tile, within its patch. Rows count on through the patch's planes. If the last tile
// reaches past the patch, it repeats the last position.
Position in_patch(const Geometry &geometry, const Halide::Expr &m, const Halide::Expr &m_tile);

// Does the reverse, and gives (m, m_tile).
std::pair<Halide::Expr, Halide::Expr> in_tiles(const Geometry &geometry, const Halide::Expr &column,
                                               const Halide::Expr &row);

}  // namespace tilewright
