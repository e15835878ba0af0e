// Which packed weights a tile prefetches. `Index` is an integer, or an expression for one.
//
//   for tile along M:             all multiply by the same weights
//     for row of those weights:
//       prefetch a few more of the next weights, so that the last row of the last tile ends them
#pragma once

#include "schedules/tiling/plan/geometry.h"
#include "support/integers.h"

namespace tilewright {

// The indices of a task's loops at one moment. `phase` counts Winograd's points as well, and `row` counts the
// rows of weights within a stretch of K.
template <typename Index>
struct ProductPlace {
    Index phase, set, n_tile, stretch, m_tile, row;
};

inline int64_t prefetched_floats_per_row(const ConvolutionPlan &plan) {
    return ceil_div(plan.tile.width(), plan.block.m / plan.tile.m);
}

template <typename Index>
Index first_prefetched_float(const Geometry &g, const ProductPlace<Index> &at) {
    const Size width = g.plan.tile.width();
    const Size stretch_rows = g.slices_per_stretch() * g.packed_rows_per_run();
    const Size tile_floats = g.packed_rows() * width;
    const Size block_tiles = ceil_div(g.block_n, g.plan.tile.n);

    // The next weights are found by counting on as the block's loops do, innermost first. An index that wraps
    // around carries into the next.
    // The 1 skips the row of the bias.
    Index first = Index((at.set * (g.n_tiles * g.packed_rows()) + 1) * width);
    Index carry = 1;
    const auto count_on = [&](const Index &index, Size extent, Size floats) {
        const Index wraps = Index((index % extent + carry) / extent);
        first = Index(first + (index + carry - wraps * extent) * floats);
        carry = wraps;
    };
    count_on(at.n_tile, block_tiles, tile_floats);
    count_on(at.phase, g.product.points(), g.product.sets * g.n_tiles * tile_floats);
    count_on(at.stretch, g.k_stretches, stretch_rows * width);

    const Index rows_passed = Index(at.m_tile % Size(g.plan.block.m / g.plan.tile.m) * stretch_rows + at.row);
    return Index(first + carry * block_tiles * tile_floats +
                 rows_passed * Size(prefetched_floats_per_row(g.plan)));
}

}  // namespace tilewright
