// Where the patches and the tiles of geometry.h lie.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// A position of the product, in a patch or in the whole.
struct Position {
    Halide::Expr plane, row, column;
};

Position patch_origin(const Geometry &geometry, const Halide::Expr &patch);

// Position `m` of a tile, with the rows of all the patch's planes counted through. The last tile may reach
// past the patch; it repeats the last position.
Position in_patch(const Geometry &geometry, const Halide::Expr &m, const Halide::Expr &m_tile);

// The reverse: (m, m_tile).
std::pair<Halide::Expr, Halide::Expr> in_tiles(const Geometry &geometry, const Halide::Expr &column,
                                               const Halide::Expr &row);

}  // namespace tilewright
