// How an interpolation is cut up. It makes a table of the taps of a block of positions, and applies that to
// some rows, which are indices of the `outer` axis.
#pragma once

#include "problem/ops/interpolation.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

struct InterpolationPlan {
    template <typename Kind>
    static constexpr bool serves = std::derived_from<Kind, Interpolation>;
    static constexpr std::string_view word = "taps";

    int64_t positions = 1, rows = 1;  // Of a block.
    int64_t table_lanes = 1;

    // A vector runs along the `inner` axis, where it loads each tap whole, or else along the positions.
    bool gathers = false;
    int64_t lanes = 1;

    TaskCut task;  // It cuts the loops of `steps`.

    // The blocks along the positions, along the rows and along the images.
    Sizes steps(const Interpolation::Extents &extents) const {
        return {ceil_div(extents.positions, positions), ceil_div(extents.outer, rows), extents.images};
    }

    bool operator==(const InterpolationPlan &) const = default;
};

}  // namespace tilewright
