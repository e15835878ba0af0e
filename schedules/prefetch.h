// Fetches packed weights from beyond L2 while the ones before them are multiplied.
#pragma once

#include "schedules/stages.h"
#include "schedules/tiling/geometry.h"

namespace tilewright {

// Halide's own directive prefetches a region all at once, which stalls just as the loads would. So this marks
// the update of `partial`, and the pass below turns the marks into prefetches once loops are unrolled.
void prefetch_weights(ContractionStages &stages, const Geometry &geometry);

void add_prefetch_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
