// The guard of a Winograd convolution, as schedules/tiling/plan/guard_geometry.h describes it.
#pragma once

#include "schedules/tiled/magnitudes.h"

namespace tilewright {

// The magnitudes of the source that these weights can be safely transformed with; see safe_range.cpp.
struct SafeRange {
    Halide::Expr least, greatest;
};

struct GuardStages {
    MagnitudeStages magnitudes;

    // Over `output_index`, this is the factor for an output's transformed sum. It is 0, 1 or
    // NaN, for an output that is zero, kept or rejected.
    Halide::Func verdicts{"verdicts"};

    // (lane, phase, set, patch), where `phase` counts blocks of phases: a bit for each verdict that was
    // given.
    Halide::Func tally{"tally"};
    Halide::Func trusts_any{
        "trusts_any"};  // (phase, set, patch), again by blocks: whether any is not rejected.

    // (phase, set, patch): these copy that flag into the loops that it lets a task skip.
    Halide::Func transforms{"transforms"}, multiplies{"multiplies"};
};

// Any rejection is reported in the one element of the input `rejected`.
GuardStages define_guard(const Problem &problem, const Geometry &geometry, const Halide::Target &target,
                         const Load &load, const SafeRange &range, const Halide::Parameter &rejected);

// The convolution's loops that the guard's stages are computed in.
struct GuardLevels {
    Halide::LoopLevel task, phase, panel_row, point;
};
void schedule(GuardStages &stages, const Geometry &geometry, const GuardLevels &levels);

}  // namespace tilewright
