// The guard of a Winograd convolution, as schedules/tiling/plan/guard_geometry.h describes it.
#pragma once

#include <bit>
#include <cmath>

#include "schedules/tiled/magnitudes.h"

namespace tilewright {

// A verdict is the bits of a factor for an output's sum. That of a zero window is 0.
inline constexpr int kept_factor = std::bit_cast<int>(1.0F);
inline constexpr int rejected_factor = std::bit_cast<int>(NAN);
inline constexpr int unstored_factor = std::bit_cast<int>(-0.0F);

// Sets the one element of the input `flag` where `is_raised`. Its value is zero, and must be used.
Halide::Expr raise_flag(const Halide::Parameter &flag, const Halide::Expr &is_raised);

// The magnitudes of the source that these weights can be safely transformed with; see safe_range.cpp.
struct SafeRange {
    Halide::Expr least, greatest;
};

struct GuardStages {
    MagnitudeStages magnitudes;

    Halide::Func verdicts{"verdicts"};  // Over `output_index`.

    // (lane, phase, set, patch), where `phase` counts blocks of phases: a bit for each verdict that was
    // given.
    Halide::Func tally{"tally"};
    Halide::Func trusts_any{
        "trusts_any"};  // (phase, set, patch), again by blocks: whether any is not rejected.

    // (phase, set, patch): these copy that flag into the loops that it lets a task skip.
    Halide::Func transforms{"transforms"}, multiplies{"multiplies"};
};

// Any rejection is reported in the one element of the input `rejected`.
GuardStages define_guard(const Convolution &problem, const Geometry &geometry, const Halide::Target &target,
                         const ReadElement &read, const SafeRange &range, const Halide::Parameter &rejected);

// The convolution's loops that the guard's stages are computed in.
struct GuardLevels {
    Halide::LoopLevel task, phase, panel_row, point;
};
void schedule(GuardStages &stages, const Geometry &geometry, const GuardLevels &levels);

}  // namespace tilewright
