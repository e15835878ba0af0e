#include "schedules/tiled/fallback.h"

#include <cmath>

#include "generators/ieee.h"
#include "problem/narrow_float.h"
#include "schedules/tiled/border_view.h"
#include "schedules/tiled/patches.h"
#include "schedules/tiled/phases.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

// The guard marks all of a pixel's channels together, so a task looks at the first one that it owns. Where a
// tile reaches past the result, it looks at some other element, which at worst costs time.
BufferIndex probed_element(const MarkStages &s, const Convolution &problem, const Geometry &g, const Expr &m,
                           const Expr &pixel) {
    const Contraction &product = g.product;
    const StridePhase phase(product, s.phase);
    const Position origin = patch_origin(g, s.patch);
    const Position at = in_patch(g, m, s.m_tile);
    const auto inside = [](const Expr &index, Size extent) { return clamp(index, 0, i32(extent) - 1); };
    const Expr plane = inside(origin.plane + at.plane, product.planes());
    const Expr depth = i32(product.depth.positions);
    const Expr channels = i32(product.result_channels);

    Expr x = phase.width.result_index(origin.column + at.column, 0);
    Expr n = s.n_task * i32(g.task_n);
    if (product.phases_in_n > 1) {
        const Expr own = clamp(pixel * channels, n, n + i32(g.task_n) - 1);
        const Expr in_row = inside(x * channels + own, product.width.result_extent * product.result_channels);
        x = in_row / channels;
        n = in_row % channels;
    }
    x = inside(x, product.width.result_extent);
    const Expr y = phase.height.result_index(origin.row + at.row - at.plane * i32(g.patch.rows), 0);
    const SpatialIndex element =
        g.plan.is_border_pass()
            ? border_element(Border(problem, g.plan), x)
            : SpatialIndex{inside(phase.depth.result_index(plane % depth, 0), product.depth.result_extent),
                           inside(y, product.height.result_extent), x};
    return element_at(result_layout(problem), plane / depth, s.set * channels + n, element[0], element[1],
                      element[2]);
}

}  // namespace

bool marks_are_positive(const Convolution &problem) {
    return !problem.fusion.chain.empty() || problem.dtype == DataType::bf16;
}

Expr with_positive_mark(const Expr &is_rejected, const Expr &value) {
    return ieee::choose(is_rejected, ieee::constant(NAN),
                        ieee::choose(ieee::is_nan(value), ieee::constant(-NAN), value));
}

Expr is_marked(const Expr &stored, const Convolution &problem) {
    const Halide::Type type = Halide::Int(stored.type().bits());
    const Expr bits = reinterpret(type, stored);
    const auto infinity = static_cast<int>(to_bits(INFINITY, problem.result_type()));
    return (marks_are_positive(problem) ? bits : bits & type.max()) > infinity;
}

MarkStages define_marks(const Convolution &problem, const Geometry &g, const Load &load) {
    MarkStages s;
    const Halide::RDom in_tile({{0, i32(g.product.phases_in_n)}, {0, i32(g.plan.tile.m)}}, "probed");
    const Expr probed = load(probed_element(s, problem, g, in_tile[1], in_tile[0]));
    s.marks = Func("marks");
    s.marks(s.m_tile, s.n_task, s.phase, s.set, s.patch) =
        maximum(in_tile, Halide::cast<int>(is_marked(probed, problem)));

    const Expr n_task = s.n_tile / i32(g.n_tiles_per_task());
    s.tile_is_marked = Func("tile_is_marked");
    s.tile_is_marked(s.m_tile, s.n_tile, s.phase, s.set, s.patch) =
        s.marks(min(s.m_tile, i32(g.m_tiles) - 1), n_task, s.phase, s.set, s.patch);

    const int phases = i32(g.phases_together());
    const Halide::RDom in_task({{0, i32(g.m_tiles)}, {0, phases}}, "marked");
    s.task_is_marked = Func("task_is_marked");
    s.task_is_marked(s.n_task, s.phase, s.set, s.patch) =
        maximum(s.marks(in_task[0], s.n_task, s.phase * phases + in_task[1], s.set, s.patch));
    return s;
}

//   for tile along M: marks = whether any of its positions is NaN
//   if any is:
//     the direct product's loops, down to its tiles:
//       if the tile is marked: multiply
void schedule(MarkStages &s, const Geometry &geometry, const Halide::LoopLevel &tile_level,
              const Halide::LoopLevel &level, const Halide::LoopLevel &task_level) {
    s.marks.compute_at(level)
        .hoist_storage(task_level)
        .bound(s.m_tile, 0, i32(geometry.m_tiles))
        .bound_extent(s.n_task, 1)
        .bound_extent(s.phase, i32(geometry.phases_together()))
        .bound_extent(s.set, 1)
        .bound_extent(s.patch, 1)
        .never_partition_all();
    s.task_is_marked.compute_at(level);
    s.tile_is_marked.compute_at(tile_level);
    for (Func flag : {s.task_is_marked, s.tile_is_marked}) {
        for (const Halide::Var &single : flag.args()) {
            flag.bound_extent(single, 1);
        }
    }
}

}  // namespace tilewright
