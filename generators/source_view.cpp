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
    const Expr unfolded = phase.source_index(first + index / i32(axis.taps), index % i32(axis.taps), in_tile);
    const Expr shared = phase.source_index(first, 0) + index * i32(window.source_step);
    return window.source_step.is(0) || axis.is_transformed() ? unfolded
           : surely(window.source_step) ? shared
                                        : select(i32(window.source_step) > 0, shared, unfolded);
}

}  // namespace

PadMode source_padding(const Problem &problem) {
    return problem.is_transposed() ? PadMode::constant : problem.mode;
}

Padded pad_index(const Expr &index, const ProductAxis &axis, bool ragged, PadMode mode) {
    const Expr last = i32(axis.source_extent) - 1;
    const Expr always = Halide::Internal::const_true();
    if (!axis.reads_padding) {
        return {ragged ? min(index, last) : index, always};
    }
    switch (mode) {
    case PadMode::constant: return {clamp(index, 0, last), index >= 0 && index <= last};
    case PadMode::reflect: return {clamp(min(max(index, -index), 2 * last - index), 0, last), always};
    case PadMode::circular: return {index % i32(axis.source_extent), always};
    default: return {clamp(index, 0, last), always};
    }
}

// The last run moves back to end with the channels, and what it repeats counts as zeros. Only a run that is
// longer than all of them reaches past their end.
SourceChannel channel_in_run(const Geometry &g, const Expr &chunk, const Expr &c) {
    const Size channels = g.product.source_channels;
    const Expr first = chunk % i32(g.runs) * i32(g.channel_run);
    if (!may_be(channels % g.channel_run)) {
        return {first + c, Halide::Internal::const_true()};
    }
    if (surely(below(channels, g.channel_run))) {
        return {min(c, i32(channels - 1)), c < i32(channels)};
    }
    const Expr index = min(first, i32(channels - g.channel_run)) + c;
    return {index, index >= first};
}

// As with runs, the last tile moves back; unless there are too few channels, when it repeats the last.
SourceChannel channel_in_tile(const Geometry &g, const Expr &n_tile, const Expr &lane) {
    const Size n = g.product.n;
    const int64_t tile = g.plan.tile.n;
    const Expr first = n_tile * i32(tile);
    if (!may_be(n % tile)) {
        return {first + lane, Halide::Internal::const_true()};
    }
    if (!surely(at_most(tile, n))) {
        return {min(first + lane, i32(n) - 1), first + lane < i32(n)};
    }
    const Expr index = min(first, i32(n - tile)) + lane;
    return {index, index >= first};
}

SourceChannel source_channel(const Geometry &g, const ContractionVars &v) {
    SourceChannel channel = channel_in_run(g, v.chunk, g.is_depthwise() ? Expr(0) : v.c);
    const Expr group = g.is_depthwise() ? channel_in_tile(g, v.n_tile, v.c).index : v.set;
    channel.index += group * i32(g.product.source_channels);
    return channel;
}

Expr view_element(const Problem &problem, const Geometry &g, const ContractionVars &v,
                  const AxisIndices &in_tile, const Load &load) {
    const Contraction &product = g.product;
    const SizedPatch &patch = g.patch;
    const StridePhase phase(product, v.phase * i32(g.phases_per_panel));
    const Position origin = patch_origin(g, v.patch);
    const PadMode mode = source_padding(problem);
    const bool stacked = g.is_stacked();
    const Expr plane =
        min(origin.plane + (stacked ? v.y / i32(g.plane_pitch) : 0), i32(product.planes()) - 1);
    const Expr y = stacked ? v.y % i32(g.plane_pitch) : v.y;
    const Expr depth = i32(product.depth.positions);

    const Padded z = pad_index(phase.depth.source_index(plane % depth, v.chunk / i32(g.runs), in_tile[2]),
                               product.depth, false, mode);
    const Padded row = pad_index(
        window_to_source(g.rows, phase.height, origin.row, y, in_tile[1]), product.height,
        may_be(product.height.positions % patch.rows) || may_be(below(g.rows.extent, g.plane_pitch)), mode);
    const Padded column = pad_index(window_to_source(g.columns, phase.width, origin.column, v.x, in_tile[0]),
                                    product.width, may_be(product.width.positions % patch.columns), mode);
    Expr is_inside = row.is_inside && column.is_inside;
    if (!g.skips_padding()) {
        is_inside = is_inside && z.is_inside;
    }

    const SourceChannel channel = source_channel(g, v);
    is_inside = is_inside && channel.exists;

    const Expr stored = load(
        element_at(source_layout(problem), plane / depth, channel.index, z.index, row.index, column.index));
    return select(is_inside, stored, cast(stored.type(), 0));
}

}  // namespace tilewright
