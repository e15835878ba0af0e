// This schedules the tuned convolution. The outer loops are splits of the scatter that stores the result, and
// every other Func of stages.h is computed inside one of them.
//
//   parallel for task: a patch, a range of N, a few sets
//     for set, for phase:
//       for panel in the task:                  stage an operand whose panel holds all of K
//         for phase that shares the panel, for block in the panel:
//           sum = 0
//           for K panel:                        stage an operand whose panel holds part of K
//             for stretch of K:
//               for tile in the block:
//                 partial = 0                   in registers
//                 for tap, for channel:
//                   partial += source * weight  unrolled over m, vectorised over lanes
//                   prefetch a little of the next weights
//                 sum += partial
//           for tile in the block: store sum + bias
//
// Where K takes one step, `sum` and its loops vanish, and each tile is stored straight from its registers. A
// planar result is the exception: it is stored from `sum`, a channel at a time. If it is also transposed in
// registers, a block holds every phase of the width, so that it has whole rows.
//
// Winograd starts each phase with its guard, stages the transformed source, and finishes a block thus:
//
//           for point, for tile in the block: sum = partial
//           for position, for vector: transform the sums of all points, and store them
#include <algorithm>

#include "schedules/passes/buffer_aliasing.h"
#include "schedules/passes/joining.h"
#include "schedules/passes/prefetch.h"
#include "schedules/passes/skipping.h"
#include "schedules/tiled/convolution_stages.h"
#include "schedules/tiled/product_schedule.h"
#include "support/integers.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::LoopLevel;
using Halide::RVar;
using Halide::Stage;
using Halide::Var;

class ConvolutionSchedule : ProductSchedule {
public:
    ConvolutionSchedule(ConvolutionStages &stages, const Geometry &geometry)
        : ProductSchedule(stages, geometry, geometry.plan.tile, gaps_of(geometry)), own_(stages) {}

    void apply() {
        task_level_ = {s_.result, task_};
        schedule_store();
        if (geometry_.keeps_sums()) {
            schedule_steps();
        }
        schedule_tile(tile_level());
        const LoopLevel phase_level(s_.result, s_.store.phase);
        if (own_.guard) {
            schedule(*own_.guard, geometry_,
                     {task_level_, phase_level, {s_.source_transform.back().func, s_.y}, {s_.sum, s_.phase}});
        }
        if (own_.marks) {
            schedule(*own_.marks, geometry_, tile_level(), phase_level, task_level_);
        }
        if (plan_.panel.source_k > 0) {
            schedule_source(panel_level(geometry_.source_k, plan_.panel.weight_k, m_panel_));
        }
        if (geometry_.stores_rows()) {
            transpose_pixels();
        } else if (geometry_.is_winograd()) {
            transform_sums();
        }
        if (plan_.panel.weight_k > 0) {
            stage_weights();
        }
    }

private:
    LoopLevel tile_level() const {
        if (geometry_.keeps_sums()) {
            return {s_.sum, inner_tile_loop(s_.m_tile, s_.n_tile)};
        }
        return {s_.result, geometry_.product.result_is_planar ? m_tile_ : inner_tile_loop(m_tile_, n_tile_)};
    }

    Expr m_tiles(Size positions) const { return i32(ceil_div(positions, tile_.m)); }

    // Gives the number of steps in a panel that holds `k` of K.
    Size steps(Size k) const {
        return k.is(0) || surely(at_most(geometry_.k, k)) ? geometry_.k_stretches
                                                          : ceil_div(k, geometry_.block_k);
    }

    int store_lanes() const {
        const Contraction &product = geometry_.product;
        const bool has_whole_rows =
            !product.result_is_planar && product.n.is_known() && product.n % tile_.n == 0;
        if (has_whole_rows && geometry_.is_winograd()) {
            return i32(geometry_.transformed_lanes(tile_.n));
        }
        // The steps of a row's vectors then run side by side, and its bytes are narrowed and stored together.
        return i32(has_whole_rows && product.result_element_bytes == 1
                       ? tile_.n
                       : std::min(tile_.lanes, geometry_.stored_n()));
    }

    // Each `store_by_` function schedules one way to store a block, and gives its loops.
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

    // This writes one channel's plane at a time. Planes that are a power of two apart would otherwise evict
    // each other's cache lines while those were half written.
    Loops store_by_channel(Stage &store) const {
        const auto &r = s_.store;
        const ProductAxis &width = geometry_.product.width;
        const bool is_dense = width.result_step.is(1) && width.spacing.is(1) && !plan_.is_border_pass() &&
                              (width.is_transformed() || geometry_.tiles_stay_in_rows);
        const RVar &along_row = width.is_transformed() ? r.in_tile[0] : r.m;
        is_dense ? store.vectorize(along_row) : store.unroll(along_row);
        if (!geometry_.keeps_sums()) {
            return {r.in_tile[0], r.m, r.in_tile[1], r.in_tile[2], r.lane, store_vector_, m_tile_, n_tile_};
        }
        return {r.in_tile[0], r.m, m_tile_, r.in_tile[1], r.in_tile[2], r.lane, store_vector_, n_tile_};
    }

    Loops store_by_row(Stage &store) const {
        const auto &r = s_.store;
        store.vectorize(r.m);
        return {r.m, r.in_tile[0], r.lane, r.in_tile[1], r.in_tile[2], m_tile_, store_vector_, n_tile_};
    }

    void schedule_store() {
        const auto &r = s_.store;
        const RVar n_task("n_task");
        const RVar set_task("set_task");
        const RVar set("set");
        const RVar sharing_phase("sharing_phase");
        const RVar outer("outer");
        const bool by_row = geometry_.stores_rows();
        declare_order_free(s_.result, 0);
        Stage store = s_.result.update(0);

        const Expr in_block =
            by_row ? i32(geometry_.patch.planes * geometry_.patch.rows) : m_tiles(geometry_.block_m);
        store.split(r.m_tile, m_block_, m_tile_, in_block, guard_with_if)
            .split(m_block_, m_panel_, m_block_, i32(ceil_div(geometry_.panel_m, geometry_.block_m)),
                   guard_with_if)
            .split(r.n_tile, n_task, n_tile_, n_tiles(geometry_.task_n), guard_with_if)
            .split(n_tile_, n_block_, n_tile_, n_tiles(geometry_.block_n), guard_with_if)
            .split(n_block_, n_panel_, n_block_, i32(ceil_div(geometry_.panel_n, geometry_.block_n)),
                   guard_with_if)
            .split(r.lane, store_vector_, r.lane, store_lanes(), guard_with_if)
            .split(r.phase, r.phase, sharing_phase,
                   i32(ceil_div(geometry_.phases_per_panel, geometry_.phases_per_block())))
            .split(r.set, set_task, set, i32(plan_.task.sets), guard_with_if);

        Loops loops = by_row                               ? store_by_row(store)
                      : geometry_.product.result_is_planar ? store_by_channel(store)
                                                           : store_by_position(store);
        append(loops, plan_.panel.order, m_block_, n_block_);
        loops.emplace_back(sharing_phase);
        append(loops, plan_.panel.order, m_panel_, n_panel_);
        loops.insert(loops.end(), {r.phase, set, set_task, r.patch, n_task});
        store.reorder(loops).fuse(set_task, r.patch, outer).fuse(outer, n_task, task_).never_partition_all();
        if (!geometry_.tasks().is(1)) {
            store.parallel(task_);
        }
    }

    void schedule_steps() {
        Stage multiplying = schedule_sum(
            {s_.result, plan_.panel.order == Order::m_first ? m_block_ : n_block_}, sums_box(geometry_));
        if (!geometry_.k_stretches.is(1)) {
            const Size source_stretches = steps(geometry_.source_k);
            const Size weight_stretches = steps(plan_.panel.weight_k);
            const RVar k_stretch("k_step");
            multiplying
                .split(s_.stretches, k_outer_panel_, k_stretch,
                       i32(greater(source_stretches, weight_stretches)), guard_with_if)
                .split(k_stretch, k_inner_panel_, k_stretch, i32(lesser(source_stretches, weight_stretches)),
                       guard_with_if)
                .never_partition_all();
        }
    }

    // Gives the loop in which an operand's panel is filled. That is the operand's own loop over panels if the
    // panel holds all of K, and otherwise a loop over K.
    LoopLevel panel_level(Size k, Size other_k, const RVar &own_loop) const {
        if (steps(k).is_same_as(geometry_.k_stretches)) {
            return {s_.result, own_loop};
        }
        return {s_.sum, surely(below(steps(other_k), steps(k))) ? k_outer_panel_ : k_inner_panel_};
    }

    // The transform's last stage is computed as it is stored, unless the store goes a channel at a time.
    void transform_sums() {
        LoopLevel level(s_.result, store_vector_);
        if (geometry_.product.result_is_planar) {
            Func last = s_.result_transform.back().func;
            last.compute_at(level)
                .hoist_storage(s_.result, task_)
                .bound_extent(s_.lane, store_lanes())
                .bound(s_.m, 0, i32(tile_.m))
                .bound_storage(s_.m_tile, m_tiles(geometry_.block_m));
            for (const Var &single : {s_.n_tile, s_.phase, s_.set, s_.patch}) {
                last.bound_extent(single, 1);
            }
            unroll_transform_stage(s_.result_transform.back(), s_.lane);
            level = {last, s_.m};
        }
        schedule_transform(s_.result_transform, s_.lane, store_lanes(), level);
    }

    //   for row of the block, for position: pixels = sum, transformed back
    //   for row of a Winograd tile:
    //     for a few columns: transpose their pixels in registers
    //     for channel: store the row
    void transpose_pixels() {
        const int lanes = i32(tile_.lanes);
        const int64_t together = geometry_.tiles_stay_in_rows && !geometry_.is_winograd() ? tile_.m : 1;
        const Var position("position");
        const Var in_position("in_position");
        Func &pixels = s_.pixels;
        Func square = pixels.in();
        Func planes = square.in();
        for (Func func : {pixels, planes}) {
            func.hoist_storage(task_level_)
                .bound_extent(s_.lane, lanes)
                .bound(s_.x, 0, i32(geometry_.row_columns()))
                .never_partition_all();
            for (const Var &single : {s_.y, s_.n_tile, s_.phase, s_.set, s_.patch}) {
                func.bound_extent(single, 1);
            }
        }
        pixels.compute_at(s_.result, m_tile_)
            .bound(s_.in_tile[1], 0, i32(plan_.transform.rows))
            .bound(s_.in_tile[2], 0, i32(plan_.transform.planes))
            .split(s_.x, position, in_position, i32(geometry_.position_columns() * together))
            .reorder(s_.lane, in_position, s_.in_tile[1], s_.in_tile[2], position)
            .vectorize(s_.lane)
            .unroll(in_position);
        schedule_transform(s_.result_transform, s_.lane, lanes, {pixels, position},
                           i32(geometry_.phases_per_block()));

        planes.compute_at(s_.result, s_.store.in_tile[1])
            .reorder_storage(s_.x, s_.lane)
            .align_storage(s_.x, lanes)
            .split(s_.x, vector_, s_.x, i32(geometry_.stored_columns), Halide::TailStrategy::ShiftInwards)
            .reorder(s_.x, s_.lane, vector_)
            .vectorize(s_.x)
            .unroll(s_.lane);
        square.compute_at(planes, vector_)
            .reorder_storage(s_.x, s_.lane)
            .reorder(s_.x, s_.lane)
            .bound_extent(s_.lane, lanes)
            .vectorize(s_.x)
            .vectorize(s_.lane);
    }

    void stage_weights() {
        allocate_once_per_task(s_.weights);
        s_.weights.compute_at(panel_level(plan_.panel.weight_k, plan_.panel.source_k, n_panel_))
            .bound(s_.lane, 0, i32(tile_.width()))
            .bound(s_.c, 0, i32(plan_.channel_run / tile_.k_lanes))
            .bound_storage(s_.slice, i32(lesser(plan_.panel.weight_k, geometry_.k) / plan_.channel_run))
            .bound_storage(s_.n_tile, n_tiles(geometry_.panel_n))
            .bound_extent(s_.phase, 1)
            .bound_extent(s_.set, 1)
            .vectorize(s_.lane)
            .never_partition_all();
    }

    ConvolutionStages &own_;
    RVar task_{"task"}, store_vector_{"vector"};
    RVar m_panel_{"m_panel"}, m_block_{"m_block"}, m_tile_{"m_tile"};
    RVar n_panel_{"n_panel"}, n_block_{"n_block"}, n_tile_{"n_tile"};
    RVar k_outer_panel_{"k_outer_panel"}, k_inner_panel_{"k_inner_panel"};
};

}  // namespace

void schedule(ConvolutionStages &stages, const Geometry &geometry, const Halide::Target &target) {
    ConvolutionSchedule(stages, geometry).apply();
    if (stages.moments) {
        schedule(*stages.moments, geometry, target);
    }
}

void add_lowering_passes(Halide::Pipeline &pipeline, const ConvolutionStages &stages,
                         const Geometry &geometry) {
    add_prefetch_passes(pipeline, geometry.plan);
    if (stages.guard || stages.marks) {
        add_skipping_pass(pipeline);
    }
    if (stages.moments && tasks_fill_their_boxes(geometry) && !geometry.tasks().is(1)) {
        add_joining_pass(pipeline, stages.result.name(), stages.moments->boxes.name());
    }
    if (geometry.aliases_sums()) {
        add_buffer_aliasing_pass(pipeline, {stages.source_transform.back().func.name(), stages.sum.name(),
                                            geometry.product.points() * geometry.phases_per_block()});
    }
}

}  // namespace tilewright
