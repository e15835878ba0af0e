#include "schedules/tiled/gradient_view.h"

#include "schedules/tiled/patches.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/source_view.h"

namespace tilewright {

using Halide::Expr;

Expr output_channel(const Geometry &forward, const Expr &n, const Expr &set) {
    const Expr channels = i32(forward.product.result_channels);
    return forward.is_depthwise() ? n * channels + set : set * channels + n;
}

Expr gradient_element(const Convolution &problem, const Geometry &forward, const GradientIndex &index,
                      const Load &load) {
    const Contraction &product = forward.product;
    const Position origin = patch_origin(forward, index.patch);
    const Expr rows = i32(forward.patch.rows);
    const Expr plane =
        min(origin.plane + (forward.is_stacked() ? index.row / rows : 0), i32(product.planes()) - 1);
    const Expr depth = i32(product.depth.positions);
    const AxisIndices positions = {origin.column + index.column,
                                   origin.row + (forward.is_stacked() ? index.row % rows : index.row),
                                   plane % depth};

    AxisIndices at;
    Expr is_inside = Halide::Internal::const_true();
    for (size_t i = 0; i < at.size(); ++i) {
        const ProductAxis axis = axes_of(product)[i];
        const Expr unclamped = AxisPhase(axis, 0).result_index(positions[i], index.in_tile[i]);
        at[i] = min(unclamped, i32(axis.result_extent) - 1);
        if (axis.is_transformed() && may_be(axis.result_extent % (axis.outputs * axis.spacing))) {
            is_inside = is_inside && unclamped < i32(axis.result_extent);
        }
    }
    const Expr channel =
        output_channel(forward, channel_in_tile(forward, index.n_tile, index.lane).index, index.set);
    const Expr stored = load(element_at(result_layout(problem), plane / depth, channel, at[2], at[1], at[0]));
    return select(is_inside, stored, cast(stored.type(), 0));
}

}  // namespace tilewright
