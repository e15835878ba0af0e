// Fetches packed weights from beyond L2 while the ones before them are multiplied, and the result's lines
// before they are written.
#pragma once

#include "schedules/stages.h"
#include "schedules/tiling/geometry.h"

namespace tilewright {

// Halide's own directive prefetches a region all at once, which stalls just as the loads would. So this marks
// the update of `partial`, and a pass below turns the marks into prefetches once loops are unrolled.
void prefetch_weights(ContractionStages &stages, const Geometry &geometry);

// Stores wait for their lines in order, while prefetches do not; so each store of the result gets one of its
// own line.
void add_prefetch_passes(Halide::Pipeline &pipeline, const Plan &plan);

}  // namespace tilewright
