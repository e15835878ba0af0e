// Two kinds of prefetching. Lines that will be needed later are fetched while tiles multiply, and each cache
// line of the result is fetched before it is written.
#pragma once

#include <Halide.h>

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Halide's own directive prefetches a region all at once, which stalls just as the loads would. So this marks
// a value, and a pass below turns the marks into prefetches once loops are unrolled. Only the copy whose
// `turn` is then zero prefetches. That is a number and not a test, because Halide would hide a test that two
// marks share behind a name.
Halide::Expr prefetching(const Halide::Expr &value, const Halide::Expr &turn, const std::string &buffer,
                         const Halide::Expr &first_byte, int lines);

// Adds the passes that the plan asks for. Prefetching the very line that is about to be stored to helps
// because stores wait for their lines one after another, while prefetches overlap.
void add_prefetch_passes(Halide::Pipeline &pipeline, const ConvolutionPlan &plan);
void add_prefetch_passes(Halide::Pipeline &pipeline, const PadPlan &plan);

}  // namespace tilewright
