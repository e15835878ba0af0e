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

    Size stretch_chunks;      // The chunks in a task's range of K.
    bool tiles_stay_in_runs;  // If they do, the last tile of a run moves back to end with the run.
    Size m_tiles;             // The tiles along a task's range of K.

    // A task's patches come in rounds. After each round, the sums are added to the task's share of the
    // result, and start afresh.
    Size round_patches, rounds;

    GradientGeometry(const Contraction &product, const WeightGradientPlan &plan);

    bool is_staged() const { return plan.panel.is_staged; }
    int64_t tile_taps() const;  // The taps that one row of sums yields, which is more than one with Winograd.
    Size tasks() const;
    Size guard_parts() const;  // The ranges of patches that a Winograd gradient's guard adds up apart.

    // The functions below need sizes that are known.
    int64_t panel_bytes() const;  // This counts the panels of both operands.
    int64_t sums_bytes() const;
    int64_t share_bytes() const;    // A task's *share* is the part of the gradient that it yields.
    int64_t scratch_bytes() const;  // This is for one thread, which may hold the share of every part.
};

Contraction make_contraction(const Convolution &problem, const WeightGradientPlan &plan);

// The bias gradient is a plain sum, over ranges of positions that are added up in order.
struct BiasSum {
    Size images;
    Size positions;                    // The positions in one image.
    Size part_images, part_positions;  // The images, and the positions in each, that one part covers.
    Size image_parts;                  // The number of parts into which one image is cut.
    int64_t lanes;

    Size parts() const { return ceil_div(images, part_images) * image_parts; }

    BiasSum(const Convolution &problem, const WeightGradientPlan &plan);
};

}  // namespace tilewright
