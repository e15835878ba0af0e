// The sizes that follow from a plan for a weight gradient.
//
// Its source is staged, or transformed, just as for the forward convolution, and the gradient of the output
// takes the place of the weights.
#pragma once

#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

struct GradientGeometry {
    Geometry forward;
    WeightGradientPlan plan;
    WeightGradientPlan::Tactics tactics;  // They are the plan's own, or else the usual ones.

    Size step_chunks;         // In a task's rows.
    bool tiles_stay_in_runs;  // If so, the last tile of a run moves back to end with it.
    Size m_tiles;             // In a task's rows.

    // A task's steps come in rounds. After each, the sums are transformed back and start afresh.
    Size steps, rounds;

    GradientGeometry(const Contraction &product, const WeightGradientPlan &plan);

    bool is_staged() const { return plan.step.is_staged; }
    int64_t tile_taps() const;  // The taps that one row of sums yields: more than one with Winograd.
    Size tasks() const;
    Size guard_parts() const;  // The ranges of patches that a Winograd gradient's guard adds up apart.

    // The rest are for known sizes.
    int64_t panel_bytes() const;  // Of both operands.
    int64_t sums_bytes() const;
    int64_t share_bytes() const;    // The gradient that one task yields.
    int64_t scratch_bytes() const;  // On one thread, which may hold every part's share.
};

// The plan as its forward op would read it, if positions were not tiled.
ConvolutionPlan forward_plan(const WeightGradientPlan &plan);

Contraction make_contraction(const Problem &problem, const WeightGradientPlan &plan);

// Of any plan, on one thread, at the problem's typical sizes.
int64_t scratch_bytes(const Problem &problem, const Plan &plan);

// The bias gradient is a plain sum, over ranges of positions that are added up in order.
struct BiasSum {
    Size images;
    Size positions;                    // In one image.
    Size part_images, part_positions;  // What one part covers.
    Size image_parts;                  // Across one image.
    int64_t lanes;

    Size parts() const { return ceil_div(images, part_images) * image_parts; }

    BiasSum(const Problem &problem, const WeightGradientPlan &plan);
};

}  // namespace tilewright
