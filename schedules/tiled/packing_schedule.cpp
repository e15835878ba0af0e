#include "schedules/tiled/scheduler.h"

namespace tilewright {

//   parallel for phase and tile:
//     for a few rows of K, for lane: copy them
//
// or with Winograd:
//
//     for k:
//       for lane: gather the taps
//       transform them                        vectorised over lanes
//       for point: for lane
//
// Each lane reads its own filter, and filters that lie a power of two apart evict each other from L1. So a
// lane takes several weights at each visit.
void schedule(PackingStages &s, const Geometry &geometry) {
    constexpr int rows_per_visit = 8;
    const Halide::Var task("task");
    const Halide::Var row("row");
    const int lanes = i32(geometry.plan.tile.lanes);
    s.packed.reorder(s.lane, s.point, s.k, s.tile, s.phase)
        .fuse(s.tile, s.phase, task)
        .parallel(task)
        .never_partition_all();
    if (s.filter_sums.defined()) {
        s.filter_sums.compute_at(s.packed, task).never_partition_all();
        s.filter_sums.update().never_partition_all();
    }
    if (!geometry.is_winograd()) {
        s.packed.split(s.k, s.k, row, rows_per_visit, Halide::TailStrategy::GuardWithIf)
            .reorder(row, s.lane)
            .unroll(row)
            .never_partition_all();
        return;
    }
    s.packed.vectorize(s.lane, lanes);
    s.taps.compute_at(s.packed, s.k)
        .reorder(s.in_tile[0], s.in_tile[1], s.in_tile[2], s.lane)
        .never_partition_all();
    for (auto &[pass, axis, extents] : s.transform) {
        pass.compute_at(s.packed, s.k)
            .bound(s.in_tile[axis], 0, i32(extents[axis]))
            .vectorize(s.lane, lanes)
            .unroll(s.in_tile[axis])
            .never_partition_all();
    }
}

}  // namespace tilewright
