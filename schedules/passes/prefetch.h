// Fetches packed weights from beyond L2 while the ones before them are multiplied, and the result's lines
// before they are written.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Halide's own directive prefetches a region all at once, which stalls just as the loads would. So this marks
// a value, and a pass below turns the marks into prefetches once loops are unrolled.
Halide::Expr prefetching_weights(const Halide::Expr &value, const Halide::Expr &is_wanted,
                                 const Halide::Expr &first_float, int lines);

// Stores wait for their lines in order, while prefetches do not; so each store of the result gets one of its
// own line.
void add_prefetch_passes(Halide::Pipeline &pipeline, const ConvolutionPlan &plan);
void add_prefetch_passes(Halide::Pipeline &pipeline, const PadPlan &plan);

}  // namespace tilewright
