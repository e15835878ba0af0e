#include "schedules/tiled/prefetching.h"

#include <algorithm>

#include "problem/layout.h"
#include "schedules/passes/prefetch.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/lookahead.h"
#include "support/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;

Expr i64(const Expr &number) {
    return Halide::cast<int64_t>(number);
}

// Along one axis of a tensor, a patch at position p touches `extent` elements, from `p * step - shift` on.
struct Reach {
    Size step, shift, extent, tensor_extent;
};

Reach source_reach(const ProductAxis &axis, Size positions) {
    const Size step = axis.outputs * axis.position_step;
    const Size window =
        (axis.kernel_taps - 1) * axis.tap_step * (axis.is_transformed() ? axis.position_step : Size(1)) + 1;
    return {step, axis.transposed ? window - 1 - axis.padding / axis.result_step : axis.padding,
            positions * step + window - (axis.is_transformed() ? Size(1) : axis.position_step),
            axis.source_extent};
}

Reach result_reach(const ProductAxis &axis, Size positions) {
    const Size step = axis.outputs * axis.result_step;
    return {step, 0, positions * step, axis.result_extent};
}

struct Tensor {
    std::string buffer;
    TensorLayout (&layout_of)(const Convolution &);
    Reach (&reach)(const ProductAxis &, Size);
    DataType type;
};

// The rows of a tensor that one task touches. A row is so many *segments* of cache lines, each `pitch` bytes
// after the last. A group has a segment in each pixel, and without groups every line is a segment.
struct Footprint {
    Reach depth, height, width;
    Size rows, segments, pitch = line_bytes, segment_lines = 1;

    Footprint(const Convolution &problem, const Geometry &g, const Tensor &tensor)
        : depth(tensor.reach(g.product.depth, g.patch.planes)),
          height(tensor.reach(g.product.height, g.patch.rows)),
          width(tensor.reach(g.product.width_in_k.value_or(g.product.width), g.patch.columns)),
          rows(depth.extent * height.extent),
          segments(width.extent) {
        const Size pixel_bytes = tensor.layout_of(problem).axes.back().stride * element_bytes(tensor.type);
        if (g.product.sets.is(1)) {
            segments = ceil_div(segments * pixel_bytes, line_bytes);
        } else {
            pitch = pixel_bytes;
            segment_lines = ceil_div(pixel_bytes, g.product.sets * line_bytes);
        }
    }
};

// The fetching of a footprint is shared out among *stints*, such as the tiles that multiply one patch. Each
// takes a piece of one row. It comes to `value` so many `turns`, and fetches a little each time.
struct Stints {
    Expr &value;
    Expr copy;  // It is zero in just one of the copies of `value` that unrolling makes.
    Expr index;
    int64_t usual_count;
    Expr turn = 0;
    int64_t turns = 1;
    int64_t most_lines = 32;  // More in one turn would fill the queue of misses, and stall the tile.
};

Stints as_tiles_start(ContractionStages &s, const Expr &tile, int64_t usual_tiles) {
    return {s.partial.function().definition().values().front(), s.lane + s.m, tile, usual_tiles};
}

Expr &multiply_add(ContractionStages &s) {
    return s.partial.function().update().values().front();
}

// The first of the unrolled rows prefetches for them all. LLVM keeps loads in order around a prefetch, but
// lets multiplications move, so a prefetch among the rows would leave loaded values waiting in registers, and
// spill the tile.
Expr copy_in_the_inner_loop(const ContractionStages &s, const Geometry &g) {
    return s.lane + s.m + s.taps.channel % i32(g.unrolled_channels());
}

// `row` counts the rows of K that a stint has multiplied, of which it usually has `usual_rows`.
Stints in_the_inner_loop(ContractionStages &s, const Geometry &g, const Expr &index, int64_t usual_count,
                         const Expr &row, int64_t usual_rows) {
    const int64_t unrolled = g.unrolled_channels();
    // The segments of a group lie apart, and an address that advances evenly would miss them.
    const int64_t most_lines = g.product.sets.is(1) ? 2 : 0;
    return {multiply_add(s),     copy_in_the_inner_loop(s, g),   index,     usual_count,
            row / i32(unrolled), ceil_div(usual_rows, unrolled), most_lines};
}

Expr row_in_stretch(const ContractionStages &s, const Geometry &g) {
    return (s.taps.row * i32(g.row_taps()) + s.taps.column) * i32(g.packed_rows_per_run()) + s.taps.channel;
}

Geometry at_typical_sizes(const Convolution &problem, const Geometry &g) {
    return {make_contraction(planned_as(problem), g.plan), g.plan};
}

// Gives the offset of the first byte in one row of a patch's footprint.
Expr row_start(const Convolution &problem, const Geometry &g, const Tensor &tensor, const Expr &patch,
               const Expr &row) {
    const Footprint footprint(problem, g, tensor);
    const Position origin = patch_origin(g, patch);
    const auto index = [](const Reach &along, const Expr &position, const Expr &offset) {
        return clamp(position * i32(along.step) - i32(along.shift) + offset, 0, i32(along.tensor_extent) - 1);
    };
    const Expr planes = i32(g.product.depth.positions);
    const Expr height = i32(footprint.height.extent);
    std::vector<Expr> first = {i64(origin.plane / planes), i64(0),
                               i64(index(footprint.depth, origin.plane % planes, row / height)),
                               i64(index(footprint.height, origin.row, row % height)),
                               i64(index(footprint.width, origin.column, 0))};
    first.erase(first.begin() + 2, first.end() - problem.spatial_rank());
    return tensor.layout_of(problem).offset(first) * i32(element_bytes(tensor.type));
}

// Leaves the fetching to the first of `choices` that can keep up with it at the problem's typical sizes.
void fetch_footprint(const Convolution &problem, const Geometry &g, const std::vector<Stints> &choices,
                     const Tensor &tensor, const Expr &set, const Expr &patch) {
    const Footprint usual(planned_as(problem), at_typical_sizes(problem, g), tensor);
    const auto segments_in = [&](const Stints &stints) -> int64_t {
        return ceil_div(usual.segments, greater(stints.usual_count / usual.rows, 1));
    };
    const auto chosen = std::ranges::find_if(choices, [&](const Stints &stints) {
        return ceil_div(segments_in(stints), stints.turns) * usual.segment_lines <= stints.most_lines;
    });
    if (chosen == choices.end() || tensor.layout_of(planned_as(problem)).is_planar()) {
        return;
    }

    const Footprint footprint(problem, g, tensor);
    const int64_t segments = segments_in(*chosen);
    const Expr pieces = i32(ceil_div(footprint.segments, segments));
    const Expr row = min(chosen->index / pieces, i32(footprint.rows) - 1);
    const Expr pitch = i64(i32(footprint.pitch));
    const Expr first_byte =
        row_start(problem, g, tensor, patch, row) + set * (pitch / i32(g.product.sets)) +
        chosen->index % pieces * i32(segments) * pitch +
        chosen->turn * ((i32(segments) * pitch + i32(chosen->turns - 1)) / i32(chosen->turns));
    for (int line = 0; line < usual.segment_lines; ++line) {
        chosen->value = prefetching(chosen->value, chosen->copy,
                                    {tensor.buffer, first_byte + line * i32(line_bytes), pitch,
                                     i32(ceil_div(segments, chosen->turns))});
    }
}

}  // namespace

void prefetch_weights(ContractionStages &s, const Geometry &g) {
    const ProductPlace<Expr> place = {i64(s.phase),   i64(s.set),    i64(s.n_tile),
                                      i64(s.stretch), i64(s.m_tile), i64(row_in_stretch(s, g))};
    const int lines = i32(ceil_div(g.unrolled_channels() * prefetched_floats_per_row(g.plan), line_floats));
    multiply_add(s) = prefetching(
        multiply_add(s), copy_in_the_inner_loop(s, g),
        {"packed", first_prefetched_float(g, place) * i32(f32_bytes), i64(i32(line_bytes)), lines});
}

void prefetch_tensors(ContractionStages &s, const Convolution &problem, const Geometry &g) {
    if (!g.product.reads_source() || !problem.fusion.upsampling.empty()) {
        return;
    }
    const Geometry usual = at_typical_sizes(problem, g);
    const auto products = [&](const Contraction &product) {
        return g.is_winograd() ? Size(product.points()) : product.phases();
    };
    const Expr count = i32(products(g.product));
    const Expr n_tiles = i32(g.n_tiles_per_task());
    const Expr tile =
        ((s.stretch * count + s.phase % count) * n_tiles + s.n_tile % n_tiles) * i32(g.m_tiles) + s.m_tile;
    const int64_t tiles =
        products(usual.product) * usual.k_stretches * usual.n_tiles_per_task() * usual.m_tiles;
    std::vector choices = {as_tiles_start(s, tile, tiles)};
    if (g.is_winograd()) {
        fetch_footprint(problem, g, choices,
                        {s.result.name(), result_layout, result_reach, problem.result_type()}, s.set,
                        s.patch);
    } else {
        choices.push_back(in_the_inner_loop(s, g, tile, tiles, row_in_stretch(s, g),
                                            usual.slices_per_stretch() * usual.packed_rows_per_run()));
    }
    const Expr sets = i32(g.product.sets);
    fetch_footprint(problem, g, choices, {"source", source_layout, source_reach, problem.dtype},
                    (s.set + 1) % sets, s.patch + (s.set + 1) / sets);
}

void prefetch_tensors(WeightGradientStages &s, const Convolution &problem, const GradientGeometry &geometry) {
    const Geometry &g = geometry.forward;
    if (!g.product.reads_source()) {
        return;
    }
    const GradientGeometry usual(at_typical_sizes(problem, g).product, geometry.plan);
    const Expr n_tiles = i32(g.n_tiles_per_task());
    const Expr m_tiles = i32(geometry.m_tiles);
    const Expr tile = (s.phase * n_tiles + s.n_tile % n_tiles) * m_tiles + s.m_tile % m_tiles;
    const int64_t tiles = g.product.points() * usual.forward.n_tiles_per_task() * usual.m_tiles;
    std::vector choices = {as_tiles_start(s, tile, tiles)};
    if (!g.is_winograd()) {
        // The loops over taps here count a patch's planes, rows and columns. Each row of each tile is a
        // stint.
        const SizedPatch &patch = usual.forward.patch;
        const Expr row = (tile * i32(g.patch.planes) + s.taps.row) * i32(g.patch.rows) + s.taps.column;
        choices.push_back(
            in_the_inner_loop(s, g, row, tiles * patch.planes * patch.rows, s.taps.channel, patch.columns));
    }
    const Expr next_patch = s.patch * i32(geometry.round_patches) + s.stretch + 1;
    fetch_footprint(problem, g, choices, {"input", source_layout, source_reach, problem.dtype}, s.set,
                    next_patch);
    fetch_footprint(problem, g, choices, {"grad_output", result_layout, result_reach, problem.result_type()},
                    s.set, next_patch);
}

}  // namespace tilewright
