// The terms that the estimates of cost.h share. Every number that was measured or fitted is in the machine's
// CostProfile.
#pragma once

#include <algorithm>

#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

inline constexpr int64_t page_bytes = 4096;

inline double real(int64_t count) {
    return static_cast<double>(count);
}

// Rises from 0 to 1 as `value` goes from `start` to `start + span`.
inline double progress(double value, double start, double span) {
    return std::clamp((value - start) / span, 0.0, 1.0);
}

// The positions of the result that a task computes, in one phase.
inline double task_outputs(const ConvolutionPlan &plan) {
    return real(plan.task.patch.positions() * plan.transform.positions());
}

// A Winograd transform makes one pass for each axis that it transforms.
inline double transform_passes(const Patch &transform) {
    return (transform.planes > 1) + (transform.rows > 1) + (transform.columns > 1);
}

// What the terms of a transform's rows add to those passes, for one vector of one point.
double transform_term_cycles(const Contraction &product, const CostProfile &costs);

// The time to write and read back this much scratch, beyond what it would take in L1.
double l1_spill_cycles(double scratch_bytes, const CpuMachine &machine);

// Returns how many lines of L1 can hold one vector of each pixel. Pixels that lie a multiple of a large power
// of two apart reach only a few of its sets.
double lines_for_pixels(const Contraction &product, const CpuMachine &machine);

// The time that a patch waits because the hardware does not foresee the next pixel, where a task takes only
// some of each one's channels.
double cut_pixel_cycles(const Geometry &geometry, const CpuMachine &machine);

// The time of one step of a tile's sum, when `streamed_vectors` of its loads come from L2.
double multiply_cycles(const ConvolutionPlan &plan, const RegisterTile &tile, double streamed_vectors,
                       const CpuMachine &machine);

// The time to put each pixel's channels side by side, for `rows` rows of `pixels` pixels. It is zero if they
// can be loaded in vectors as they lie.
double interleaving_cycles(const Geometry &geometry, double rows, double pixels, const CostProfile &costs);

// The share of an axis's taps that meet the source and not its padding, when `together` neighbouring
// positions are tested as one. An axis with several phases counts as having no padding.
double share_inside(const ProductAxis &axis, int64_t together);

// A task never reads the weights of the depth taps that meet only padding.
double share_of_weights_read(const Geometry &geometry);

// The bytes that a task stores, in one phase of one set.
double result_bytes(const Geometry &geometry);

// The time of a Winograd task in one phase of one set, of which `multiplying` cycles go on its products. The
// transforms, and the traffic that multiplying does not hide, come on top.
double winograd_cycles(const Geometry &geometry, const CpuMachine &machine, double multiplying);

// The time for all cores to read `bytes` before any task starts, when no multiplying hides it.
double scan_cycles(double bytes, const CpuMachine &machine);

// The time until the last core has finished its share of the tasks.
double until_the_last_core(double task_cycles, int64_t tasks, const CpuMachine &machine);

}  // namespace tilewright
