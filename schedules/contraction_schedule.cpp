#include <algorithm>

#include "problem/integers.h"
#include "schedules/scheduler.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::LoopLevel;
using Halide::MemoryType;
using Halide::RVar;
using Halide::Stage;
using Halide::TailStrategy;
using Halide::Var;
using Halide::VarOrRVar;
using Loops = std::vector<VarOrRVar>;  // Innermost first.

constexpr TailStrategy guard = TailStrategy::GuardWithIf;

void append(Loops &loops, Order order, const VarOrRVar &m, const VarOrRVar &n) {
    loops.push_back(order == Order::m_first ? m : n);
    loops.push_back(order == Order::m_first ? n : m);
}

// A transform's own axis comes first, so that its unrolled rows share their loads and sums.
template <typename Loop>
Loops in_tile_loops(const Loop &lane, const std::array<Loop, 3> &in_tile, int own_axis) {
    Loops loops = {lane, in_tile[own_axis]};
    for (int axis = 0; axis < 3; ++axis) {
        if (axis != own_axis) {
            loops.emplace_back(in_tile[axis]);
        }
    }
    return loops;
}

//   parallel for task: a patch, a range of N, a few sets
//     for set, for phase:
//       for panel in the task:                  stage an operand whose panel holds all of K
//         for block in the panel:
//           sum = bias
//           for K panel:                        stage an operand whose panel holds part of K
//             for K step:
//               for tile in the block:
//                 partial = 0                   in registers
//                 for tap, for channel:
//                   partial += source * weight  unrolled over m, vectorised over lanes
//                 sum += partial
//           for tile in the block: store sum
//
// Where K takes one step, `sum` and its loops vanish, and each tile is stored straight from registers; but a
// planar result is always stored from `sum`, a channel at a time.
//
// Winograd stages the transformed source, and finishes a block thus:
//
//           for point, for tile in the block: sum = partial
//           for position, for vector: transform the sums of all points, and store them
class ContractionSchedule {
public:
    ContractionSchedule(ContractionStages &stages, const Geometry &geometry)
        : s_(stages), geometry_(geometry), plan_(geometry.plan) {}

    void apply() {
        schedule_store();
        if (geometry_.keeps_sums()) {
            schedule_sum();
        }
        schedule_tile();
        if (geometry_.is_winograd()) {
            transform_source();
            transform_sums();
        } else if (plan_.panel.source_k > 0) {
            stage_source();
        }
        if (plan_.panel.weight_k > 0) {
            stage_weights();
        }
    }

private:
    Expr m_tiles(Size positions) const { return i32(ceil_div(positions, plan_.tile.m)); }
    Expr n_tiles(Size channels) const { return i32(ceil_div(channels, plan_.tile.n)); }

    // The K steps in a panel of `k`.
    Size steps(Size k) const {
        return k.is(0) || surely(at_most(geometry_.k, k)) ? geometry_.k_steps
                                                          : ceil_div(k, geometry_.block_k);
    }

    int store_lanes() const { return i32(std::min(plan_.tile.lanes, geometry_.stored_n())); }

    // The innermost loop over the tiles of a block.
    template <typename Loop>
    Loop inner_tile_loop(const Loop &m, const Loop &n) const {
        return plan_.block.order == Order::m_first ? m : n;
    }

    // `width` is a tile's N, except for partial sums whose lanes run along K.
    void vectorize_tile(Stage stage, int64_t width) const {
        stage.split(s_.lane, vector_, s_.lane, i32(std::min(plan_.tile.lanes, width)))
            .vectorize(s_.lane)
            .unroll(vector_)
            .unroll(s_.m);
    }

    void bound_to_tile(Func &func, int64_t width) const {
        func.bound(s_.lane, 0, i32(width)).bound(s_.m, 0, i32(plan_.tile.m));
    }

    // Both give the loops of a block's store.
    Loops store_by_position(Stage &store) const {
        const auto &r = s_.store;
        Loops loops = {r.lane, store_vector_, r.m, r.in_tile[0], r.in_tile[1], r.in_tile[2]};
        if (geometry_.is_winograd()) {
            const int last_axis = s_.result_transform.back().axis;
            loops = in_tile_loops(r.lane, r.in_tile, last_axis);
            loops.insert(loops.end(), {store_vector_, r.m});
            store.unroll(r.in_tile[last_axis]);
        } else {
            store.unroll(store_vector_).unroll(r.m);
        }
        store.vectorize(r.lane);
        append(loops, plan_.block.order, m_tile_, n_tile_);
        return loops;
    }

    // One stream of writes at a time: planes a power of two apart would evict each other's lines half
    // written.
    Loops store_by_channel(Stage &store) const {
        const auto &r = s_.store;
        const ProductAxis &width = geometry_.product.width;
        const bool is_dense = width.result_step.is(1) && width.spacing.is(1) && !plan_.is_rim &&
                              (width.is_transformed() || geometry_.tiles_stay_in_rows);
        const RVar &along_row = width.is_transformed() ? r.in_tile[0] : r.m;
        is_dense ? store.vectorize(along_row) : store.unroll(along_row);
        if (!geometry_.keeps_sums()) {
            return {r.in_tile[0], r.m, r.in_tile[1], r.in_tile[2], r.lane, store_vector_, m_tile_, n_tile_};
        }
        return {r.in_tile[0], r.m, m_tile_, r.in_tile[1], r.in_tile[2], r.lane, store_vector_, n_tile_};
    }

    void schedule_store() {
        const auto &r = s_.store;
        const RVar n_task("n_task");
        const RVar set_task("set_task");
        const RVar set("set");
        const RVar outer("outer");
        declare_order_free(s_.result, 0);
        Stage store = s_.result.update(0);

        store.split(r.m_tile, m_block_, m_tile_, m_tiles(geometry_.block_m), guard)
            .split(m_block_, m_panel_, m_block_, i32(ceil_div(geometry_.panel_m, geometry_.block_m)), guard)
            .split(r.n_tile, n_task, n_tile_, n_tiles(geometry_.task_n), guard)
            .split(n_tile_, n_block_, n_tile_, n_tiles(geometry_.block_n), guard)
            .split(n_block_, n_panel_, n_block_, i32(ceil_div(geometry_.panel_n, geometry_.block_n)), guard)
            .split(r.lane, store_vector_, r.lane, store_lanes(), guard)
            .split(r.set, set_task, set, i32(plan_.task.sets), guard);

        Loops loops = geometry_.product.result_is_planar ? store_by_channel(store) : store_by_position(store);
        append(loops, plan_.panel.order, m_block_, n_block_);
        append(loops, plan_.panel.order, m_panel_, n_panel_);
        loops.insert(loops.end(), {r.phase, set, set_task, r.patch, n_task});
        store.reorder(loops).fuse(set_task, r.patch, outer).fuse(outer, n_task, task_).never_partition_all();
        if (!geometry_.tasks().is(1)) {
            store.parallel(task_);
        }
    }

    void schedule_sum() {
        const Expr inner_steps = i32(lesser(steps(geometry_.source_k), steps(plan_.panel.weight_k)));
        const Expr outer_steps = i32(greater(steps(geometry_.source_k), steps(plan_.panel.weight_k)));
        const RVar k_step("k_step");

        bound_to_tile(s_.sum, plan_.tile.n);
        s_.sum.compute_at(s_.result, plan_.panel.order == Order::m_first ? m_block_ : n_block_)
            .hoist_storage(s_.result, task_)
            .bound_storage(s_.m_tile, m_tiles(geometry_.block_m))
            .bound_storage(s_.n_tile, n_tiles(geometry_.block_n))
            .never_partition_all();
        vectorize_tile(s_.sum, plan_.tile.n);
        if (geometry_.is_winograd()) {
            // A position's points lie close together, where its transform finds them.
            s_.sum.reorder_storage(s_.lane, s_.m, s_.phase, s_.m_tile, s_.n_tile)
                .bound_extent(s_.phase, i32(geometry_.product.points()))
                .bound_extent(s_.set, 1)
                .bound_extent(s_.patch, 1);
            // Within a task, the runtime runs this loop serially. What counts is that its body becomes a
            // function: in one with the transforms, LLVM keeps their constants in registers and spills the
            // tile.
            s_.sum.parallel(s_.phase);
        }
        if (geometry_.k_steps.is(1)) {
            Loops loops = {s_.lane, vector_, s_.m};
            append(loops, plan_.block.order, s_.m_tile, s_.n_tile);
            s_.sum.reorder(loops);
            return;
        }

        Stage update = s_.sum.update();
        vectorize_tile(update, plan_.tile.n);
        update.split(s_.steps, k_outer_panel_, k_step, outer_steps, guard)
            .split(k_step, k_inner_panel_, k_step, inner_steps, guard);
        Loops loops = {s_.lane, vector_, s_.m};
        append(loops, plan_.block.order, s_.m_tile, s_.n_tile);
        loops.insert(loops.end(), {k_step, k_inner_panel_, k_outer_panel_});
        update.reorder(loops).never_partition_all();
    }

    void schedule_tile() {
        const RVar unrolled("unrolled");
        bound_to_tile(s_.partial, plan_.tile.width());
        if (geometry_.keeps_sums()) {
            s_.partial.compute_at(s_.sum, inner_tile_loop(s_.m_tile, s_.n_tile));
        } else {
            s_.partial.compute_at(
                s_.result, geometry_.product.result_is_planar ? m_tile_ : inner_tile_loop(m_tile_, n_tile_));
        }
        s_.partial.store_in(MemoryType::Stack).never_partition_all();
        for (const Var &single : {s_.m_tile, s_.n_tile, s_.step, s_.phase, s_.set, s_.patch}) {
            s_.partial.bound_extent(single, 1);
        }
        vectorize_tile(s_.partial, plan_.tile.width());

        Stage update = s_.partial.update();
        vectorize_tile(update, plan_.tile.width());
        update.split(s_.taps.channel, s_.taps.channel, unrolled, i32(plan_.tile.channels))
            .reorder(s_.lane, vector_, s_.m, unrolled, s_.taps.channel, s_.taps.column, s_.taps.row)
            .unroll(unrolled)
            .never_partition_all();
        if (plan_.tile.unroll_columns) {
            update.unroll(s_.taps.column);
        }
        if (plan_.tile.unroll_rows) {
            update.unroll(s_.taps.row);
        }
    }

    // Where an operand's panel is filled: at its own loop over panels, if it holds all of K.
    LoopLevel panel_level(Size k, Size other_k, const RVar &own_loop) const {
        if (steps(k).is_same_as(geometry_.k_steps)) {
            return {s_.result, own_loop};
        }
        return {s_.sum, surely(below(steps(other_k), steps(k))) ? k_outer_panel_ : k_inner_panel_};
    }

    // Halide drops the panels of a product that meets only padding, and then fails to find them for hoisting.
    void allocate_once_per_task(Func &panel) const {
        if (geometry_.product.reads_source()) {
            panel.hoist_storage(s_.result, task_);
        }
    }

    void bound_panel(Func &source) const {
        allocate_once_per_task(source);
        source.bound_storage(s_.x, i32(geometry_.columns.extent))
            .bound_storage(s_.y, i32(geometry_.staged_rows()))
            .bound_storage(s_.chunk, i32(geometry_.staged_chunks()));
        for (const Var &single : {s_.phase, s_.set, s_.patch}) {
            source.bound_extent(single, 1);
        }
    }

    void stage_source() {
        const bool depthwise = geometry_.is_depthwise();
        const Size pixel = depthwise ? Size(plan_.tile.n) : geometry_.channel_run;
        const int lanes =
            i32(pixel.is_known() ? std::min<int64_t>(plan_.tile.lanes, pixel) : plan_.tile.lanes);
        Func &source = s_.source;
        source.compute_at(panel_level(geometry_.source_k, plan_.panel.weight_k, m_panel_))
            .bound(s_.c, 0, i32(pixel))
            .bound_storage(s_.n_tile, i32(geometry_.staged_n_tiles()));
        bound_panel(source);

        source.split(s_.c, vector_, s_.c, lanes, pixel.is_known() ? TailStrategy::ShiftInwards : guard)
            .vectorize(s_.c)
            .never_partition_all();
        if (plan_.is_rim) {
            source.update()
                .split(s_.c, vector_, s_.c, lanes, guard)
                .reorder(s_.c, vector_, s_.n_tile, s_.copies[0], s_.copies[1], s_.copies[2], s_.chunk, s_.x)
                .vectorize(s_.c)
                .never_partition_all();
        } else if (geometry_.product.source_is_planar) {
            // Few planes at a time, so that their cache lines are used up before they are evicted.
            source.reorder(s_.c, s_.x, s_.y, vector_, s_.n_tile, s_.chunk);
        } else {
            source.reorder(s_.c, vector_, s_.n_tile, s_.x, s_.chunk, s_.y);
            if (pixel.is_known() && pixel <= plan_.tile.n * plan_.tile.channels) {
                source.unroll(vector_);
            }
        }
    }

    // A pass that is not the last of its transform, on the stack and for one vector of one tile.
    void schedule_pass(const TransformStage &pass, const Var &lane, int lanes, const LoopLevel &level) const {
        Func func = pass.func;
        func.compute_at(level).store_in(MemoryType::Stack).bound_extent(lane, lanes);
        const std::vector<Var> arguments = func.args();
        for (size_t i = 1 + s_.in_tile.size(); i < arguments.size(); ++i) {
            func.bound_extent(arguments[i], 1);
        }
        unroll_pass(pass, lane);
    }

    void unroll_pass(const TransformStage &pass, const Var &lane) const {
        Func func = pass.func;
        for (size_t axis = 0; axis < s_.in_tile.size(); ++axis) {
            func.bound(s_.in_tile[axis], 0, i32(pass.extents[axis]));
        }
        func.reorder(in_tile_loops(lane, s_.in_tile, pass.axis))
            .vectorize(lane)
            .unroll(s_.in_tile[pass.axis])
            .never_partition_all();
    }

    void schedule_passes(const std::vector<TransformStage> &passes, const Var &lane, int lanes,
                         const LoopLevel &level) const {
        for (size_t i = 0; i + 1 < passes.size(); ++i) {
            schedule_pass(passes[i], lane, lanes, level);
        }
    }

    void transform_source() {
        const int lanes = i32(std::min(plan_.tile.lanes, plan_.channel_run));
        const bool is_planar = geometry_.product.source_is_planar;
        Func panel = s_.source_transform.back().func;
        Loops loops = {s_.c, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.x, s_.y};
        loops.insert(is_planar ? loops.end() : loops.end() - 2, vector_);
        panel.compute_at(s_.result, m_panel_)
            .reorder_storage(s_.c, s_.x, s_.y, s_.chunk, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2])
            .bound(s_.c, 0, i32(plan_.channel_run))
            .split(s_.c, vector_, s_.c, lanes, TailStrategy::ShiftInwards)
            .reorder(loops);
        bound_panel(panel);
        unroll_pass(s_.source_transform.back(), s_.c);
        schedule_passes(s_.source_transform, s_.c, lanes, {panel, is_planar ? s_.x : vector_});
    }

    // The last pass is part of the store, unless that goes by channel.
    void transform_sums() {
        LoopLevel level(s_.result, store_vector_);
        if (geometry_.product.result_is_planar) {
            Func last = s_.result_transform.back().func;
            last.compute_at(level)
                .hoist_storage(s_.result, task_)
                .bound_extent(s_.lane, store_lanes())
                .bound(s_.m, 0, i32(plan_.tile.m))
                .bound_storage(s_.m_tile, m_tiles(geometry_.block_m));
            for (const Var &single : {s_.n_tile, s_.phase, s_.set, s_.patch}) {
                last.bound_extent(single, 1);
            }
            unroll_pass(s_.result_transform.back(), s_.lane);
            level = {last, s_.m};
        }
        schedule_passes(s_.result_transform, s_.lane, store_lanes(), level);
    }

    void stage_weights() {
        allocate_once_per_task(s_.weights);
        s_.weights.compute_at(panel_level(plan_.panel.weight_k, plan_.panel.source_k, n_panel_))
            .bound(s_.lane, 0, i32(plan_.tile.width()))
            .bound(s_.c, 0, i32(plan_.channel_run / plan_.tile.k_lanes))
            .bound_storage(s_.slice, i32(lesser(plan_.panel.weight_k, geometry_.k) / plan_.channel_run))
            .bound_storage(s_.n_tile, n_tiles(geometry_.panel_n))
            .bound_extent(s_.phase, 1)
            .bound_extent(s_.set, 1)
            .vectorize(s_.lane)
            .never_partition_all();
    }

    ContractionStages &s_;
    const Geometry &geometry_;
    const Plan &plan_;

    Var vector_{"vector"};
    RVar task_{"task"}, store_vector_{"vector"};
    RVar m_panel_{"m_panel"}, m_block_{"m_block"}, m_tile_{"m_tile"};
    RVar n_panel_{"n_panel"}, n_block_{"n_block"}, n_tile_{"n_tile"};
    RVar k_outer_panel_{"k_outer_panel"}, k_inner_panel_{"k_inner_panel"};
};

}  // namespace

void schedule(ContractionStages &stages, const Geometry &geometry) {
    ContractionSchedule(stages, geometry).apply();
}

}  // namespace tilewright
