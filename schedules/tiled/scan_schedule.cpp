#include "schedules/tiled/scheduler.h"

namespace tilewright {

//   parallel for a few parts:
//     for part:
//       for vector: keep each lane's least   in registers
//       take the least lane
//   for image: take the least of its parts
void schedule(ScanStages &s, const MagnitudeScan &scan) {
    const Halide::Var task("task");
    s.exponent.compute_root();
    s.parts.compute_root()
        .split(s.part, task, s.part, i32(scan.parts_per_task), Halide::TailStrategy::GuardWithIf)
        .parallel(task)
        .never_partition_all();
    s.lanes.compute_at(s.parts, s.part).vectorize(s.lane);
    s.lanes.update().reorder(s.lane, s.vector).vectorize(s.lane);
}

}  // namespace tilewright
