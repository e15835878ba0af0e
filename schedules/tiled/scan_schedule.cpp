#include "schedules/tiled/scheduler.h"

namespace tilewright {

//   parallel for part:
//     for vector: keep each lane's least   in registers
//   take the least of them all
void schedule(ScanStages &s, const MagnitudeScan &scan) {
    Halide::Func parts = s.parts.in();
    s.exponent.compute_root();
    parts.compute_root().bound(s.lane, 0, i32(scan.lanes)).vectorize(s.lane);
    if (!scan.parts.is(1)) {
        parts.parallel(s.part);
    }
    s.parts.compute_at(parts, s.part).vectorize(s.lane);
    s.parts.update().reorder(s.lane, s.vector).vectorize(s.lane);
}

}  // namespace tilewright
