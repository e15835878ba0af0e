// The sizes that follow from a plan for a contraction. The validator, the generators and the scheduler all
// read them here, so they cannot disagree.
//
// K is ordered (depth tap, channel run, row tap, column tap, channel). A *chunk* is one channel run at one
// depth tap: a 2-D image. A *slice* is one tap of a chunk.
#pragma once

#include "schedules/tiling/contraction.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

// One axis of a patch's view of the source. Tap t of position p is at p * position_step + t * tap_step.
struct WindowAxis {
    int64_t position_step = 1;
    int64_t tap_step = 1;
    int64_t extent = 1;
    // Source elements from one index to the next. Zero where windows are so sparse that each position keeps
    // its own copy of its taps.
    int64_t source_step = 1;
};

struct Geometry {
    Contraction product;
    Plan plan;

    WindowAxis columns, rows;
    int64_t plane_pitch = 1;  // A patch's planes are stacked into one tall image, this many rows apart.
    Patch patches;            // How many there are along each axis.

    int64_t runs = 1;  // In a group's channels.
    int64_t chunks = 1;
    int64_t slices = 1;
    int64_t k = 1;  // With the last run filled up.
    int64_t k_steps = 1;

    int64_t m_tiles = 1;  // In a patch.
    int64_t n_tiles = 1;

    Geometry(const Contraction &contraction, const Plan &plan);

    bool is_depthwise() const { return plan.algorithm == Algorithm::depthwise; }
    bool is_winograd() const { return plan.algorithm == Algorithm::winograd; }
    // If not, tiles go from registers to the result.
    bool keeps_sums() const {
        return k_steps > 1 || is_winograd() || (product.result_is_planar && plan.block.m > plan.tile.m);
    }
    bool tiles_stay_in_rows() const { return plan.task.patch.columns % plan.tile.m == 0; }
    int64_t slices_per_step() const { return plan.block.k / plan.channel_run; }
    // A K step is some rows of this many taps: the kernel's own rows, if it holds them whole.
    int64_t row_taps() const { return slices_per_step() % product.width.taps == 0 ? product.width.taps : 1; }
    int64_t tasks() const;

    // Packed weights are [phase][point][set][n tile][row][tile.width()]: each tile's bias, then its weights
    // as it reads them.
    int64_t packed_rows() const { return 1 + k / plan.tile.k_lanes; }
    int64_t packed_elements() const;

    // The most that one panel of the source holds, along each of its axes.
    int64_t staged_rows() const;
    int64_t staged_chunks() const;
    int64_t staged_n_tiles() const;

    int64_t source_panel_bytes() const;  // Zero if the operand is not staged, as is the next.
    int64_t weight_panel_bytes() const;
    int64_t sums_bytes() const;
    int64_t scratch_bytes() const { return source_panel_bytes() + weight_panel_bytes() + sums_bytes(); }

    // What a task uses again and again: its scratch, and one step of each operand that is not staged.
    int64_t working_bytes() const;
    int64_t tile_source_bytes() const;
};

}  // namespace tilewright
