#include "schedules/tiled/product_schedule.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiling/plan/pipelines.h"

namespace tilewright {
namespace {

using Halide::Func;
using Halide::LoopLevel;
using Halide::RVar;
using Halide::Stage;
using Halide::Var;

//   parallel for task: a range of K, a range of N, a set, a part
//     for round:
//       for patch in the round:
//         stage or transform the source, and the output's gradient
//         for point, for tile:
//           partial = 0                          in registers
//           for position: partial += source * gradient
//           sum += partial
//       share += sum, transformed back
//     for tile, for lane: store share
//
// With several parts, every share is finished first, and a second parallel loop adds them up and stores them.
class WeightGradientSchedule : ProductSchedule {
public:
    WeightGradientSchedule(WeightGradientStages &stages, const GradientGeometry &geometry)
        : ProductSchedule(stages, geometry.forward, geometry.plan.tile.in_registers(), gaps_of(geometry)),
          own_(stages),
          gradient_(geometry) {}

    void apply() {
        schedule_store();
        schedule_share();
        schedule_sum({own_.share, own_.round}, sums_box(gradient_));
        schedule_tile({s_.sum, inner_tile_loop(s_.m_tile, s_.n_tile)});
        if (gradient_.is_staged()) {
            const LoopLevel each_patch = gradient_.round_patches.is(1) ? LoopLevel(own_.share, own_.round)
                                                                       : LoopLevel(s_.sum, s_.stretches);
            schedule_source(each_patch);
            schedule_gradient(each_patch);
        }
    }

private:
    int lanes() const { return i32(tile_.lanes); }

    // The store may skip some taps of a Winograd tile, but the loops that make them are unrolled.
    void bound_to_whole_tiles(Func &taps) const {
        for (size_t axis = 0; geometry_.is_winograd() && axis < s_.in_tile.size(); ++axis) {
            taps.bound(s_.in_tile[axis], 0, i32(s_.result_transform.back().extents[axis]));
        }
    }

    // The store writes all the taps of a few source channels together, since those are neighbours in memory,
    // while a vector's lanes are far apart.
    void schedule_store() {
        const auto &r = s_.store;
        const RVar n_task("n_task");
        const RVar n_tile("n_tile");
        const RVar k_task("k_task");
        const RVar m_tile("m_tile");
        const RVar task("task");
        declare_order_free(s_.result, 0);
        s_.result.update(0)
            .split(r.m_tile, k_task, m_tile, i32(gradient_.m_tiles))
            .split(r.n_tile, n_task, n_tile, n_tiles(geometry_.task_n), guard_with_if)
            .reorder(r.in_tile[0], r.in_tile[1], r.in_tile[2], r.m, r.lane, m_tile, n_tile, n_task, k_task,
                     r.set)
            .fuse(n_task, k_task, task)
            .fuse(task, r.set, task)
            .unroll(r.in_tile[0])
            .unroll(gradient_.tile_taps() > 1 ? r.in_tile[1] : r.m)
            .parallel(task)
            .never_partition_all();
        task_level_ = {s_.result, task};

        if (gradient_.plan.task.parts > 1) {
            own_.total.compute_at(s_.result, m_tile)
                .hoist_storage(task_level_)
                .bound(s_.lane, 0, i32(tile_.n))
                .vectorize(s_.lane, lanes());
            own_.total.update().vectorize(s_.lane, lanes());
            bound_to_whole_tiles(own_.total);
        }
    }

    void schedule_share() {
        Func &share = own_.share;
        const int last_axis = geometry_.is_winograd() ? s_.result_transform.back().axis : 0;
        share.bound(s_.lane, 0, i32(tile_.n))
            .bound(s_.m, 0, i32(tile_.m))
            .vectorize(s_.lane, lanes())
            .never_partition_all();
        bound_to_whole_tiles(share);

        const Var k_task("k_task");
        const Var m_tile("m_tile_in_task");
        const Var n_task("n_task");
        const Var n_tile("n_tile_in_task");
        Loops loops = in_tile_loops(s_.lane, s_.in_tile, last_axis);
        loops.insert(loops.end(),
                     {vector_, s_.m, m_tile, n_tile, own_.round, n_task, k_task, s_.patch, s_.set});
        Stage update = share.update();
        update.split(s_.lane, vector_, s_.lane, lanes())
            .split(s_.m_tile, k_task, m_tile, i32(gradient_.m_tiles), guard_with_if)
            .split(s_.n_tile, n_task, n_tile, n_tiles(geometry_.task_n), guard_with_if)
            .reorder(loops)
            .vectorize(s_.lane)
            .unroll(s_.in_tile[last_axis])
            .never_partition_all();
        schedule_transform(s_.result_transform, s_.lane, lanes(), {share, vector_});

        if (gradient_.plan.task.parts > 1) {
            const Var task("task");
            share.compute_root();
            update.fuse(n_task, k_task, task)
                .fuse(task, s_.patch, task)
                .fuse(task, s_.set, task)
                .parallel(task);
            task_level_ = {share, task};
        } else {
            share.compute_at(task_level_).bound_extent(s_.set, 1).bound_extent(s_.patch, 1);
        }
    }

    void schedule_gradient(const LoopLevel &level) {
        Func &panel = own_.gradient;
        const bool is_planar = geometry_.product.result_is_planar;
        const int together =
            geometry_.is_winograd() && !is_planar ? i32(geometry_.transformed_lanes(tile_.n)) : lanes();
        Loops loops = {s_.lane, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.x, s_.y};
        loops.insert(is_planar ? loops.end() : loops.end() - 2, {vector_, s_.n_tile});
        panel.compute_at(level)
            .reorder_storage(s_.lane, s_.x, s_.y, s_.n_tile, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2])
            .bound(s_.lane, 0, i32(tile_.n))
            .bound_extent(s_.set, 1)
            .bound_extent(s_.patch, 1)
            .split(s_.lane, vector_, s_.lane, together)
            .reorder(loops);
        allocate_once_per_task(panel);
        store_box(panel, {s_.lane, s_.x, s_.y, s_.n_tile}, gradient_box(geometry_), gaps_.gradient);
        if (geometry_.is_winograd()) {
            unroll_transform_stage(own_.gradient_transform.back(), s_.lane);
            schedule_transform(own_.gradient_transform, s_.lane, together,
                               {panel, is_planar ? s_.x : vector_});
        } else {
            panel.vectorize(s_.lane).never_partition_all();
        }
    }

    WeightGradientStages &own_;
    const GradientGeometry &gradient_;
};

}  // namespace

void schedule(WeightGradientStages &stages, const GradientGeometry &geometry) {
    WeightGradientSchedule(stages, geometry).apply();
}

//   parallel for part:
//     for image, for position, for channel: parts += gradient    vectorised along the tensor's memory
//   for channel: add up the parts, and round
void schedule(BiasStages &s, const BiasSum &sizes) {
    const int lanes = i32(sizes.lanes);
    s.parts.compute_root().bound(s.lane, 0, s.is_planar ? lanes : 1);
    Stage update = s.parts.update();
    if (s.is_planar) {
        const Var task("task");
        update.reorder(s.lane, s.position, s.image, s.channel, s.part)
            .vectorize(s.lane)
            .fuse(s.channel, s.part, task)
            .parallel(task);
    } else {
        // Each part gets whole cache lines, so that threads do not share them.
        s.parts.align_storage(s.channel, i32(packed_alignment_bytes / f32_bytes));
        update.reorder(s.lane, s.channel, s.position, s.image, s.part)
            .vectorize(s.channel, lanes, guard_with_if)
            .parallel(s.part);
    }
}

}  // namespace tilewright
