#include "generators/source_view.h"

#include "generators/buffers.h"
#include "generators/patches.h"
#include "generators/phases.h"

namespace tilewright {
namespace {

using Halide::Expr;

// The source index of element `index` of a view, for a patch that starts at position `first`.
Expr window_to_source(const WindowAxis &window, const AxisPhase &phase, const Expr &first, const Expr &index,
                      const Expr &in_tile) {
    const ProductAxis &axis = phase.axis();
    return window.source_step > 0 && !axis.is_transformed()
               ? phase.source_index(first, 0) + index * i32(window.source_step)
               : phase.source_index(first + index / i32(axis.taps), index % i32(axis.taps), in_tile);
}

}  // namespace

PadMode source_padding(const Problem &problem) {
    return problem.op == Op::conv ? problem.mode : PadMode::constant;
}

Padded pad_index(const Expr &index, const ProductAxis &axis, bool ragged, PadMode mode) {
    const int last = i32(axis.source_extent - 1);
    const Expr always = Halide::Internal::const_true();
    if (!axis.reads_padding) {
        return {ragged ? min(index, last) : index, always};
    }
    switch (mode) {
    case PadMode::constant: return {clamp(index, 0, last), index >= 0 && index <= last};
    case PadMode::reflect: return {clamp(min(max(index, -index), 2 * last - index), 0, last), always};
    case PadMode::circular: return {index % (last + 1), always};
    default: return {clamp(index, 0, last), always};
    }
}

bool skips_padding(const Problem &problem, const Geometry &geometry) {
    return source_padding(problem) == PadMode::constant && geometry.plan.task.patch.planes == 1 &&
           !geometry.product.depth.is_transformed();
}

// The last run of channels is filled up with zeros. The last tile of groups repeats the last group.
SourceChannel source_channel(const Geometry &g, const ContractionVars &v) {
    const int channels = i32(g.product.source_channels);
    const Expr first = v.chunk % i32(g.runs) * i32(g.plan.channel_run);
    const Expr always = Halide::Internal::const_true();
    if (g.is_depthwise()) {
        const Expr group = v.n_tile * i32(g.plan.tile.n) + v.c;
        return {
            (g.product.n % g.plan.tile.n == 0 ? group : min(group, i32(g.product.n - 1))) * channels + first,
            always};
    }
    if (channels % g.plan.channel_run == 0) {
        return {v.set * channels + first + v.c, always};
    }
    return {v.set * channels + min(first + v.c, channels - 1), first + v.c < channels};
}

Expr view_element(const Problem &problem, const Geometry &g, const ContractionVars &v,
                  const AxisIndices &in_tile, const std::function<Expr(const Expr &)> &load) {
    const Contraction &product = g.product;
    const Patch &patch = g.plan.task.patch;
    const StridePhase phase(product, v.phase);
    const Position origin = patch_origin(g, v.patch);
    const PadMode mode = source_padding(problem);
    const bool stacked = patch.planes > 1;
    const Expr plane =
        min(origin.plane + (stacked ? v.y / i32(g.plane_pitch) : 0), i32(product.planes() - 1));
    const Expr y = stacked ? v.y % i32(g.plane_pitch) : v.y;
    const int depth = i32(product.depth.positions);

    const Padded z = pad_index(phase.depth.source_index(plane % depth, v.chunk / i32(g.runs), in_tile[2]),
                               product.depth, false, mode);
    const Padded row =
        pad_index(window_to_source(g.rows, phase.height, origin.row, y, in_tile[1]), product.height,
                  product.height.positions % patch.rows != 0 || g.plane_pitch > g.rows.extent, mode);
    const Padded column = pad_index(window_to_source(g.columns, phase.width, origin.column, v.x, in_tile[0]),
                                    product.width, product.width.positions % patch.columns != 0, mode);
    Expr is_inside = row.is_inside && column.is_inside;
    if (!skips_padding(problem, g)) {
        is_inside = is_inside && z.is_inside;
    }

    const SourceChannel channel = source_channel(g, v);
    is_inside = is_inside && channel.exists;

    const Expr stored = load(element_offset(source_layout(problem), plane / depth, channel.index, z.index,
                                            row.index, column.index));
    return select(is_inside, stored, cast(stored.type(), 0));
}

}  // namespace tilewright
