#include "schedules/tiled/prefetching.h"

#include "problem/dynamic.h"
#include "problem/layout.h"
#include "schedules/passes/prefetch.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiling/plan/lookahead.h"
#include "support/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;

constexpr int64_t line_bytes = line_floats * f32_bytes;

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
            positions * step + window - 1, axis.source_extent};
}

Reach result_reach(const ProductAxis &axis, Size positions) {
    const Size step = axis.outputs * axis.result_step;
    return {step, 0, positions * step, axis.result_extent};
}

// The rows of a tensor that one patch touches.
struct Footprint {
    Reach depth, height, width;
    Size rows, row_bytes;

    Footprint(const Geometry &g, Reach (&reach)(const ProductAxis &, Size), const TensorLayout &layout,
              DataType type)
        : depth(reach(g.product.depth, g.patch.planes)),
          height(reach(g.product.height, g.patch.rows)),
          width(reach(g.product.width, g.patch.columns)),
          rows(depth.extent * height.extent),
          row_bytes(width.extent * layout.axes.back().stride * element_bytes(type)) {}
};

// The tiles that multiply one patch, among which the fetching is shared out.
struct Tiles {
    Expr index;
    int64_t usual_count;
};

struct Tensor {
    std::string buffer;
    TensorLayout (&layout_of)(const Problem &);
    Reach (&reach)(const ProductAxis &, Size);
};

Geometry at_typical_sizes(const Problem &problem, const Geometry &g) {
    return {make_contraction(planned_as(problem), g.plan), g.plan};
}

// Gives each tile a piece of a row to fetch. The pieces' length is chosen at the problem's typical sizes.
void fetch_footprint(ContractionStages &s, const Problem &problem, const Geometry &g, const Tiles &tiles,
                     const Tensor &tensor, const Expr &patch) {
    constexpr int64_t most_lines = 32;  // More at once would fill the queue of misses, and stall the tile.
    const TensorLayout usual_layout = tensor.layout_of(planned_as(problem));
    const Footprint usual(at_typical_sizes(problem, g), tensor.reach, usual_layout, problem.dtype);
    const int64_t lines = ceil_div(usual.row_bytes, greater(tiles.usual_count / usual.rows, 1) * line_bytes);
    if (usual_layout.is_planar() || lines > most_lines) {
        return;
    }

    const TensorLayout layout = tensor.layout_of(problem);
    const Footprint footprint(g, tensor.reach, layout, problem.dtype);
    const Expr pieces = i32(ceil_div(footprint.row_bytes, lines * line_bytes));
    const Expr row = min(tiles.index / pieces, i32(footprint.rows) - 1);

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
    const Expr first_byte = layout.offset(first) * i32(element_bytes(problem.dtype)) +
                            tiles.index % pieces * i32(lines * line_bytes);
    Expr &zero = s.partial.function().definition().values().front();
    zero = prefetching(zero, s.lane + s.m, tensor.buffer, first_byte, i32(lines));
}

}  // namespace

void prefetch_weights(ContractionStages &s, const Geometry &g) {
    const Expr run_rows = i32(g.packed_rows_per_run());
    const Expr row = (s.taps.row * i32(g.row_taps()) + s.taps.column) * run_rows + s.taps.channel;
    const ProductPlace<Expr> place = {i64(s.phase), i64(s.set),    i64(s.n_tile),
                                      i64(s.step),  i64(s.m_tile), i64(row)};
    // The first of the unrolled rows prefetches for them all. LLVM keeps loads in order around a prefetch,
    // but lets multiplications move, so a prefetch among the rows would leave loaded values waiting in
    // registers, and spill the tile.
    const int rows = i32(g.unrolled_channels());
    const Expr turn = s.lane + s.m + s.taps.channel % rows;
    const int lines = i32(ceil_div(rows * prefetched_floats_per_row(g.plan), line_floats));

    Expr &value = s.partial.function().update().values().front();
    value = prefetching(value, turn, "packed", first_prefetched_float(g, place) * i32(f32_bytes), lines);
}

void prefetch_tensors(ContractionStages &s, const Problem &problem, const Geometry &g) {
    if (!g.product.reads_source() || !problem.fusion().upsampling.empty()) {
        return;
    }
    const Geometry usual = at_typical_sizes(problem, g);
    const int points = i32(g.product.points());
    const Expr n_tiles = i32(g.n_tiles_per_task());
    const Tiles tiles = {
        ((s.step * points + s.phase % points) * n_tiles + s.n_tile % n_tiles) * i32(g.m_tiles) + s.m_tile,
        points * usual.k_steps * usual.n_tiles_per_task() * usual.m_tiles};
    fetch_footprint(s, problem, g, tiles, {"source", source_layout, source_reach}, s.patch + 1);
    fetch_footprint(s, problem, g, tiles, {s.result.name(), result_layout, result_reach}, s.patch);
}

void prefetch_tensors(WeightGradientStages &s, const Problem &problem, const GradientGeometry &geometry) {
    const Geometry &g = geometry.forward;
    if (!g.product.reads_source()) {
        return;
    }
    const GradientGeometry usual(at_typical_sizes(problem, g).product, geometry.plan);
    const Expr n_tiles = i32(g.n_tiles_per_task());
    const Expr m_tiles = i32(geometry.m_tiles);
    const Tiles tiles = {(s.phase * n_tiles + s.n_tile % n_tiles) * m_tiles + s.m_tile % m_tiles,
                         g.product.points() * usual.forward.n_tiles_per_task() * usual.m_tiles};
    const Expr next_patch = s.patch * i32(geometry.steps) + s.step + 1;
    fetch_footprint(s, problem, g, tiles, {"input", source_layout, source_reach}, next_patch);
    fetch_footprint(s, problem, g, tiles, {"grad_output", result_layout, result_reach}, next_patch);
}

}  // namespace tilewright
