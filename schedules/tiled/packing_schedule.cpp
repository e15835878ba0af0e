#include "schedules/tiled/scheduler.h"

namespace tilewright {

//   parallel for phase and tile:
//     for k:
//       gather the taps, and transform them   with Winograd; vectorised over lanes
//       for point: for lane
void schedule(PackingStages &s, const Geometry &geometry) {
    const Halide::Var task("task");
    const int lanes = i32(geometry.plan.tile.lanes);
    s.packed.reorder(s.lane, s.point, s.k).fuse(s.tile, s.phase, task).parallel(task).never_partition_all();
    if (!geometry.is_winograd()) {
        return;
    }
    s.packed.vectorize(s.lane, lanes);
    s.taps.compute_at(s.packed, s.k).never_partition_all();
    for (auto &[pass, axis, extents] : s.transform) {
        pass.compute_at(s.packed, s.k)
            .bound(s.in_tile[axis], 0, i32(extents[axis]))
            .vectorize(s.lane, lanes)
            .unroll(s.in_tile[axis])
            .never_partition_all();
    }
}

}  // namespace tilewright
