#include "schedules/tiled/source_view.h"

#include "schedules/tiled/buffers.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/phases.h"

namespace tilewright {
namespace {

using Halide::Expr;

// Gives the index in the source of a view's element, for a patch that starts at position `first`.
Expr window_to_source(const WindowAxis &window, const AxisPhase &phase, const Expr &first, const Expr &index,
                      const Expr &in_tile) {
    const ProductAxis &axis = phase.axis();
    const Expr unshared = phase.source_index(first + index / i32(axis.taps), index % i32(axis.taps), in_tile);
    const Expr shared = phase.source_index(first, 0) + index * i32(window.source_step);
    return window.source_step.is(0) || axis.is_transformed() ? unshared
           : surely(window.source_step) ? shared
                                        : select(i32(window.source_step) > 0, shared, unshared);
}

}  // namespace

PadMode source_padding(const Convolution &problem) {
    return problem.is_transposed() ? PadMode::constant : problem.mode;
}

Padded pad_index(const Expr &index, const ProductAxis &axis, bool ragged, PadMode mode) {
    const Expr extent = i32(axis.source_extent);
    return axis.reads_padding
               ? pad_index(index, extent, mode)
               : Padded{ragged ? min(index, extent - 1) : index, Halide::Internal::const_true()};
}

// If the channels are not a whole number of runs, the last run overlaps the one before it, and the channels
// that it repeats count as zeros. So a run only reaches past the tensor's channels if it is longer than all
// of them.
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

// The last tile overlaps the one before it, as the last run does. If there are fewer channels than one tile
// holds, it repeats the last channel.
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

TileFunction define_view(ContractionStages &s, const Convolution &problem, const Geometry &g,
                         const ReadElement &read, const Expr &padding) {
    const Contraction &product = g.product;
    const SizedPatch &patch = g.patch;
    const StridePhase phase(product, s.phase * i32(g.phases_per_panel));
    const Position origin = patch_origin(g, s.patch);
    const PadMode mode = source_padding(problem);
    const bool stacked = g.is_stacked();
    const Expr plane =
        min(origin.plane + (stacked ? s.y / i32(g.plane_pitch) : 0), i32(product.planes()) - 1);
    const Expr y = stacked ? s.y % i32(g.plane_pitch) : s.y;
    const Expr depth = i32(product.depth.positions);
    const SourceChannel channel = source_channel(g, s);

    const auto padded = [=, &s, &g](const AxisIndices &in_tile) {
        const bool rows_are_ragged =
            may_be(product.height.positions % patch.rows) || may_be(below(g.rows.extent, g.plane_pitch));
        return std::array{
            pad_index(window_to_source(g.columns, phase.width, origin.column, s.x, in_tile[0]), product.width,
                      may_be(product.width.positions % patch.columns), mode),
            pad_index(window_to_source(g.rows, phase.height, origin.row, y, in_tile[1]), product.height,
                      rows_are_ragged, mode),
            pad_index(phase.depth.source_index(plane % depth, s.chunk / i32(g.runs), in_tile[2]),
                      product.depth, false, mode)};
    };
    std::function<Expr(const AxisIndices &, const Expr &)> in_row = [=](const AxisIndices &in_tile,
                                                                        const Expr &column) {
        const auto at = padded(in_tile);
        return read({plane / depth, channel.index, at[2].index, at[1].index, column});
    };

    if (const int columns = i32(g.strip_columns); columns > 0) {
        const Expr first =
            clamp(phase.width.source_index(origin.column, 0), 0, i32(product.width.source_extent) - columns);
        const Expr n_tile = g.is_depthwise() ? s.n_tile : Expr(0);
        s.strip = Halide::Func("strip");
        s.strip(s.c, s.x, s.in_tile[1], s.in_tile[2], s.n_tile, s.y, s.chunk, s.phase, s.set, s.patch) =
            in_row({0, s.in_tile[1], s.in_tile[2]}, first + s.x);
        in_row = [=, &s](const AxisIndices &in_tile, const Expr &column) -> Expr {
            return s.strip(s.c, clamp(column - first, 0, columns - 1), in_tile[1], in_tile[2], n_tile, s.y,
                           s.chunk, s.phase, s.set, s.patch);
        };
    }

    return [=, &s, &g](const AxisIndices &in_tile) {
        const auto [column, row, z] = padded(in_tile);
        Expr has_row = g.masks_rows() ? row.is_inside && channel.exists : channel.exists;
        if (!g.skips_padding()) {
            has_row = has_row && z.is_inside;
        }
        if (!g.splits_off_borders()) {
            return select(has_row && column.is_inside, in_row(in_tile, column.index), padding);
        }
        // Halide gives a loop of its own to the range in which all that is `likely` holds.
        const Expr x = window_to_source(g.columns, phase.width, origin.column, s.x, in_tile[0]);
        const Expr value = in_row(in_tile, clamp(likely(x), 0, i32(g.product.width.source_extent) - 1));
        return select(has_row, likely(select(column.is_inside, likely(value), padding)), padding);
    };
}

}  // namespace tilewright
