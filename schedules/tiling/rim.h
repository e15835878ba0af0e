// The input gradient of a convolution with a `padding_mode`, without a padded tensor in between.
//
// Most of its elements are what they would be with zero padding, and a first pass computes them all that way.
// The rest, the rim, also receive the gradient of padding that was copied from them. A second pass computes
// those afresh, as a product whose positions are the rim's elements in a row, and whose depth taps are all
// the kernel's taps. The pad gradient happens as its source is staged, so each element is still rounded once.
//
// An axis that one Winograd tile spans has no rim. Its points are enough for the whole padded gradient, so
// the transform back absorbs the pad gradient; see winograd.h.
#pragma once

#include <array>
#include <vector>

#include "schedules/tiling/gather.h"

namespace tilewright {

struct RimAxis {
    SizedAxis conv;
    GatherAxis pad;                  // From the padded gradient to the input's.
    std::vector<Segment> rim, rest;  // Those with several sources, and those with one.
    Size most_sources = 1;
    bool is_absorbed = false;
};

Size length_of(const std::vector<Segment> &segments);

// Its positions are slabs: the depth's rim; then, in the other planes, the height's; then the width's.
struct Rim {
    std::array<RimAxis, 3> axes;  // Depth, height and width.

    Rim(const Problem &problem, const Plan &either_pass);

    // Along each axis, the indices of one slab.
    std::array<std::vector<Segment>, 3> slab(size_t number) const;
    Size positions() const;  // In one image. Zero for a problem that has no rim.
};

// What a kernel runs, in order: a valid plan, and the plan for the rim if there is one.
std::vector<Plan> passes_of(const Problem &problem, const Plan &plan);

}  // namespace tilewright
