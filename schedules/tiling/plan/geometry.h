// The sizes that follow from a plan for a contraction. The validator, the generators and the scheduler all
// read them here, so they cannot disagree.
//
// K is ordered (depth tap, channel run, row tap, column tap, channel). A *chunk* is one channel run at one
// depth tap: a 2-D image. A *slice* is one tap of a chunk.
#pragma once

#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

inline constexpr int64_t line_floats = 16;  // In a cache line.

// Of a task that is fitted at run time. Below this, a multiplication can stand in for a division.
inline constexpr int64_t most_fitted_positions = 1 << 15;

// One axis of a patch's view of the source. Tap t of position p is at p * position_step + t * tap_step.
struct WindowAxis {
    Size position_step = 1;
    Size tap_step = 1;
    Size extent = 1;
    // Source elements from one index to the next. Zero where windows are so sparse that each position keeps
    // its own copy of its taps.
    Size source_step = 1;
    bool is_staggered = false;  // Of the phases that share the view, the later ones start one element on.
};

// The columns that are transposed at once, out of so many.
int64_t transposed_columns(int64_t lanes, int64_t columns);

struct Geometry {
    Contraction product;
    ConvolutionPlan plan;
    ConvolutionPlan::Tactics tactics;  // They are the plan's own, or else the usual ones.

    // The plan's own; or, where the problem has a `?`, the plan's fitted to the sizes at run time.
    SizedPatch patch;
    Size task_n, panel_m, panel_n, block_m, block_n, block_k, channel_run;
    Size source_k;
    bool tiles_stay_in_rows;

    // A panel that holds all of K serves every phase of the width and the height, unless they are dilated.
    int64_t phases_per_panel = 1;

    // A planar source is transposed a *strip* at a time: a vector of channels, by as much of a row as a patch
    // reads. Zero where each pixel's channels are gathered instead.
    int64_t strip_columns = 0;

    // A planar result is transposed too, where a block holds whole rows of it with all their phases. This
    // many columns are then stored at once; zero where each pixel's channels are scattered instead.
    int64_t stored_columns = 0;

    WindowAxis columns, rows;
    Size plane_pitch;    // A patch's planes are stacked into one tall image, this many rows apart.
    SizedPatch patches;  // How many there are along each axis.

    Size runs;  // In a group's channels.
    Size chunks, slices;
    Size k;  // With the last run filled up.
    Size k_steps;

    Size m_tiles;  // In a patch.
    Size n_tiles;

    Geometry(const Contraction &contraction, const ConvolutionPlan &plan);

    bool is_depthwise() const { return plan.algorithm == Algorithm::depthwise; }
    bool is_winograd() const { return plan.algorithm == Algorithm::winograd; }
    bool packs_k() const { return plan.arithmetic.packs_k(); }
    bool is_direct() const { return !is_depthwise() && !is_winograd(); }
    bool is_stacked() const { return !patch.planes.is(1); }
    // If not, tiles go from registers to the result.
    bool keeps_sums() const {
        return !k_steps.is(1) || is_winograd() || stores_rows() ||
               (product.result_is_planar && !block_m.is(plan.tile.m));
    }
    // Winograd's sums may overwrite a source panel that no other block will read.
    bool aliases_sums() const;
    bool stores_rows() const { return stored_columns > 0; }
    int64_t phases_per_block() const { return stores_rows() ? int64_t{product.width.phases} : 1; }
    int64_t phases_together() const { return std::max(phases_per_panel, phases_per_block()); }
    Size n_tiles_per_task() const { return ceil_div(task_n, plan.tile.n); }
    int64_t panels_per_block() const { return phases_per_panel > 1 ? 1 : phases_per_block(); }
    // Of the result: in one position, in a row of a patch, and in a row of the last patch.
    int64_t position_columns() const { return product.width.outputs * product.width.result_step; }
    int64_t row_columns() const { return patch.columns * position_columns(); }
    int64_t last_row_columns() const {
        return product.width.result_extent - (patches.columns - 1) * row_columns();
    }

    // The length of a range of the source's columns that holds all that a patch reads.
    Size columns_reached() const;

    int64_t unrolled_channels() const;
    bool masks_padding() const;  // A source that is read in place has no panel to hold it.

    // A patch of one plane has each depth tap wholly in the source, or wholly in zero padding. Tiles then
    // leave such taps out, and the panel need not hold their zeros. Where it is worth a test, they leave out
    // rows and columns of taps too.
    bool skips_padding() const;
    bool skips_rows() const;
    bool skips_columns() const;
    // On a border, about half of the taps meet nothing. Finding them pays where each is a large product.
    bool skips_border_taps() const;

    // Whether the last tile along N overlaps the one before, so that its lanes are all inside a tensor.
    bool last_tile_moves_back() const { return is_depthwise() && surely(at_most(plan.tile.n, product.n)); }

    // Of a tile, that the result has.
    int64_t stored_n() const {
        return product.n.is_known() ? std::min<int64_t>(plan.tile.n, product.n) : plan.tile.n;
    }
    Size slices_per_step() const { return ceil_div(block_k, channel_run); }
    // A K step is some rows of this many taps: the kernel's own rows, if it holds them whole.
    Size row_taps() const {
        return product.has_dynamic_k() || slices_per_step() % product.width.taps == 0 ? product.width.taps
                                                                                      : Size(1);
    }
    Size tasks() const;

    // Packed weights are [phase][point][set][n tile][row][tile.width()]: each tile's bias, then its weights
    // as it reads them. Pairs end with a row that holds the least magnitude of all.
    Size packed_rows() const { return 1 + ceil_div(k, plan.tile.k_lanes) + (packs_k() ? 1 : 0); }
    Size packed_rows_per_run() const { return ceil_div(channel_run, plan.tile.k_lanes); }
    Size packed_elements() const;

    // The channels of a pixel of the source's panel, and those of them that are staged at once.
    Size staged_channels() const { return is_depthwise() ? Size(plan.tile.n) : channel_run; }
    int64_t staged_lanes() const;
    // The channels that Winograd transforms at once, of so many.
    int64_t transformed_lanes(Size channels) const;

    // The most that one panel of the source holds, along each of its axes.
    Size staged_rows() const;
    Size staged_chunks() const;
    Size staged_n_tiles() const;

    // The rest are for known sizes.
    int64_t source_panel_bytes() const;  // Zero if the operand is not staged, as is the next.
    int64_t weight_panel_bytes() const;
    int64_t sums_bytes() const;
    int64_t transposing_bytes() const;
    int64_t scratch_bytes() const;

    // What a task uses again and again: its scratch, and one step of each operand that is not staged.
    int64_t working_bytes() const;
    int64_t tile_source_bytes() const;

private:
    bool can_share_panel() const;
    int64_t columns_to_transpose() const;
    bool can_store_rows() const;
    void fit_k();
    void fit_m();
    void fit_n();
};

}  // namespace tilewright
