// The sizes that follow from a convolution's plan. The validator, the generators and the schedules all read
// them here, so they cannot disagree.
//
// K is ordered by depth tap, channel run, row tap, column tap and channel, from the outermost in. A *chunk*
// is one run of channels at one depth tap, which makes a 2-D image. A *slice* is one tap of a chunk.
#pragma once

#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

inline constexpr int64_t line_floats = 16;  // The floats in a cache line.

// Users are promised that the `cpu` schedule takes no more than this on a thread.
inline constexpr int64_t most_planned_scratch_bytes = 4 << 20;

// The most positions in a task that is fitted to its sizes at run time. Below this, a multiplication can
// stand in for a division.
inline constexpr int64_t most_fitted_positions = 1 << 15;

// One axis of the source as a patch sees it, in its panel. Tap t of position p is at index p * position_step
// + t * tap_step.
struct WindowAxis {
    Size position_step = 1;
    Size tap_step = 1;
    Size extent = 1;
    // This is the distance in the source from one index to the next. It is zero where windows are so sparse
    // that each position keeps its own copy of its taps.
    Size source_step = 1;
    // If several phases share the panel, this says that the later ones start one element further on.
    bool is_staggered = false;
};

struct Geometry {
    Contraction product;
    ConvolutionPlan plan;
    ConvolutionPlan::Tactics tactics;  // They are the plan's own, or else the usual ones.

    // These sizes are the plan's own. If the problem has a `?`, they are formulas that fit the plan to the
    // sizes at run time.
    SizedPatch patch;
    Size task_n, panel_m, panel_n, block_m, block_n, block_k, channel_run;
    Size source_k;
    bool tiles_stay_in_rows;

    // A panel that holds all of K serves every phase of the width and the height, unless they are dilated.
    int64_t phases_per_panel = 1;

    // A planar source is transposed one *strip* at a time. A strip is a vector of channels, by as much of a
    // row as the patch reads. This is zero where each pixel's channels are gathered one by one instead.
    int64_t strip_columns = 0;

    // A planar result is transposed too, if a block holds whole rows of it with all their phases. This many
    // columns are then stored at once. It is zero where each pixel's channels are scattered one by one
    // instead.
    int64_t stored_columns = 0;

    WindowAxis columns, rows;
    Size plane_pitch;    // A patch's planes are stacked into one tall image, this many rows apart.
    SizedPatch patches;  // The number of patches along each axis.

    Size runs;  // The number of runs in a group's channels.
    Size chunks, slices;
    Size k;  // This counts the last run of channels as a full one.
    Size k_stretches;

    Size m_tiles;  // The number of tiles in a patch.
    Size n_tiles;

    Geometry(const Contraction &contraction, const ConvolutionPlan &plan);

    bool is_depthwise() const { return plan.algorithm == Algorithm::depthwise; }
    bool is_winograd() const { return plan.algorithm == Algorithm::winograd; }
    bool packs_k() const { return plan.arithmetic.packs_k(); }
    bool is_exact() const { return plan.arithmetic.is_exact(); }
    bool is_guarded() const { return is_winograd() && !is_exact(); }  // See guard_geometry.h.
    bool is_direct() const { return !is_depthwise() && !is_winograd(); }
    bool is_stacked() const { return !patch.planes.is(1); }
    // Whether a block's sums are kept in scratch. If they are not, tiles go straight from registers to the
    // result.
    bool keeps_sums() const {
        return !k_stretches.is(1) || is_winograd() || stores_rows() ||
               (product.result_is_planar && !block_m.is(plan.tile.m));
    }
    // Winograd's sums may overwrite a source panel that no other block will read.
    bool aliases_sums() const;
    bool stores_rows() const { return stored_columns > 0; }
    int64_t phases_per_block() const { return stores_rows() ? int64_t{product.width.phases} : 1; }
    int64_t phases_together() const { return std::max(phases_per_panel, phases_per_block()); }
    Size n_tiles_per_task() const { return ceil_div(task_n, plan.tile.n); }
    int64_t panels_per_block() const { return phases_per_panel > 1 ? 1 : phases_per_block(); }
    // These count the result's columns in one position, in a row of a patch, and in a row of the last patch.
    int64_t position_columns() const { return product.width.outputs * product.width.result_step; }
    int64_t row_columns() const { return patch.columns * position_columns(); }
    int64_t last_row_columns() const {
        return product.width.result_extent - (patches.columns - 1) * row_columns();
    }

    // The length of a range of the source's columns that holds all that a patch reads.
    Size columns_reached() const;

    int64_t unrolled_channels() const;
    // Whether loads must mask off the padding, as they do if the source has no panel to hold it.
    bool masks_padding() const;
    // Whether the loop that reads a row of the source is cut in three, so that its middle tests for no
    // padding. That pays where little else is done for each pixel: in staging very few channels, or in a
    // weight gradient that stages nothing.
    bool splits_off_borders() const;

    // In a patch of one plane, each depth tap lies either wholly in the source or wholly in zero padding.
    // Tiles then skip the taps in the padding, and the panel need not hold their zeros. If the tactics allow,
    // tiles skip rows and columns of taps too.
    bool skips_padding() const;
    bool skips_rows() const;
    bool skips_columns() const;
    // A tile that lies in one row skips every row of padding, so none of them is masked.
    bool masks_rows() const { return !(masks_padding() && skips_rows() && tiles_stay_in_rows); }
    // Whether a border pass skips the taps that meet nothing, which are about half of them.
    bool skips_border_taps() const;

    // Whether the last tile along N overlaps the one before, so that its lanes are all inside a tensor.
    bool last_tile_moves_back() const { return is_depthwise() && surely(at_most(plan.tile.n, product.n)); }

    // The channels of a tile that are stored. They are fewer than `tile.n` if the whole result has fewer.
    int64_t stored_n() const {
        return product.n.is_known() ? std::min<int64_t>(plan.tile.n, product.n) : plan.tile.n;
    }
    Size slices_per_stretch() const { return ceil_div(block_k, channel_run); }
    // A stretch of K is laid out as rows of this many taps. They are the kernel's own rows, if the step holds
    // those whole.
    Size row_taps() const {
        return product.has_dynamic_k() || slices_per_stretch() % product.width.taps == 0 ? product.width.taps
                                                                                         : Size(1);
    }
    Size tasks() const;

    // The packed weights are indexed by [phase][point][set][tile along N][row][tile.width()]. Each tile has a
    // row for its bias, and then its weights in the order in which it reads them. With dot products of bf16,
    // a last row holds the least magnitude of all the weights, and with those of bytes the sum of each
    // filter.
    Size packed_rows() const {
        const bool has_last_row = plan.arithmetic.flushes() || plan.arithmetic.multiplies_bytes();
        return 1 + ceil_div(k, plan.tile.k_lanes) + (has_last_row ? 1 : 0);
    }
    Size packed_rows_per_run() const { return ceil_div(channel_run, plan.tile.k_lanes); }
    Size packed_elements() const;

    // The first is the number of channels in a pixel of the source's panel. The second is how many of those
    // are staged at once.
    Size staged_channels() const { return is_depthwise() ? Size(plan.tile.n) : channel_run; }
    int64_t staged_lanes() const;
    // Returns how many of `channels` channels Winograd transforms at once.
    int64_t transformed_lanes(Size channels) const;

    // These give the largest extent of a panel of the source, along each of its axes.
    Size staged_rows() const;
    Size staged_chunks() const;
    Size staged_n_tiles() const;

    // The functions below need sizes that are known.
    int64_t source_panel_bytes() const;  // This and the next are zero if the operand is not staged.
    int64_t weight_panel_bytes() const;
    int64_t sums_bytes() const;
    int64_t transposing_bytes() const;
    // The scratch that a task touches; and what it comes to if the source's panel and the sums take these
    // bytes.
    int64_t scratch_bytes() const { return scratch_bytes(source_panel_bytes(), sums_bytes()); }
    int64_t scratch_bytes(int64_t source, int64_t sums) const;

    // The bytes that a task uses again and again: its scratch, and one step of each operand that is not
    // staged.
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
