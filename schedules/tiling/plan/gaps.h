// Keeps the points of Winograd's buffers from evicting each other.
//
// Such a buffer has one box for each point, and a transform touches the same place in every box. If the boxes
// are a large power of two apart, those places all fall into a few sets of each cache. So some axes of the
// box are stored a little longer than they are. Nothing touches the gaps, so they take no room in a cache,
// and the cost model leaves them out.
#pragma once

#include <array>

#include "schedules/tiling/plan/gradient_geometry.h"

namespace tilewright {

struct Plan;
struct Problem;

// The extents of a buffer's four innermost axes, from the innermost.
using Box = std::array<Size, 4>;

Box source_box(const Geometry &geometry);  // Its channels, columns, rows and chunks.
Box sums_box(const Geometry &geometry);    // A tile's N and M, and the tiles along M and N.
Box sums_box(const GradientGeometry &geometry);
Box gradient_box(const Geometry &geometry);  // A tile's N, the columns, the rows, and the tiles along N.

// The unused elements at the end of each axis of a box.
using BoxGaps = std::array<int64_t, 4>;

struct Gaps {
    BoxGaps source = {};
    BoxGaps sums = {};
    BoxGaps gradient = {};
};

// There are none where sizes are left to run time, or where the scratch would outgrow its limit.
Gaps gaps_of(const Geometry &geometry);
Gaps gaps_of(const GradientGeometry &geometry);

// The scratch with every gap that would help, however much that is. A planner holds this to the limit.
int64_t wanted_scratch_bytes(const GradientGeometry &geometry);

// The scratch that a plan of any kind takes on one thread, with its gaps, at the problem's typical sizes.
int64_t scratch_bytes(const Problem &problem, const Plan &plan);

}  // namespace tilewright
