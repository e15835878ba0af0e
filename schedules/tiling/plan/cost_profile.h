// The numbers of the cost model, which describe one kind of core. The formulas that use them, and the
// built-in profiles, are in ../cost/. `tilewright fit` fits a profile to timings, and a machine file can hold
// one.
#pragma once

#include <span>
#include <string_view>

namespace tilewright {

// The defaults describe a core with AVX2.
struct CostProfile {
    // --- The inner loop of a register tile.

    // The vector multiply-adds that a core starts in one cycle.
    double multiplies_per_cycle = 2;
    // A step through K takes at least this long, since each sum waits for the last.
    double multiply_latency_cycles = 4.5;
    // The same bound holds for bf16 dot products.
    double dot_latency_cycles = 6.5;
    // An integer product takes this many times as long, where adding it takes an instruction of its own.
    double unfused_product_factor = 1.25;
    // Each vector that streams from L2 takes this long.
    double l2_vector_cycles = 2.2;
    // It adds this, even where those loads are not the limit.
    double l2_contention_cycles = 0;
    // Each load adds this, even where loads are not the limit.
    double load_contention_cycles = 0.04;
    // A load that masks off padding adds this.
    double masked_load_cycles = 0.45;
    // It adds this many times as much, where its mask is not known until the tile is.
    double moving_mask_factor = 1;
    // Each vector that is widened as it is loaded adds this.
    double widened_load_cycles = 0;
    // A tile that LLVM spills to the stack takes this many times as long.
    double register_spill_factor = 2;
    // A depthwise product keeps its rows of the source in this share of L1.
    double depthwise_l1_share = 2.0 / 3;
    // Each of its loads adds this, where L1 cannot keep the windows and weights of a row of tiles.
    double window_miss_cycles = 0;
    // A load in place adds this, where its neighbours crowd into a few sets of L1.
    double crowded_load_cycles = 0.4;

    // --- The loops around it.

    // Starting a tile on a stretch of K takes this long.
    double tile_entry_cycles = 16;
    // Finishing a step takes this long for each vector of sums.
    double stored_sum_cycles = 1;
    // It takes this long instead where the lanes of the vector are added up.
    double lane_sum_cycles = 4;
    // Each row of taps that is not unrolled adds this.
    double tap_row_cycles = 2;
    // Where a tile may cross rows, each position divides to find its address.
    double position_address_cycles = 4;
    // Each row of taps repeats this share of that work.
    double row_address_share = 0.125;

    // --- Staging the source and storing the result.

    // Copying one vector into a panel takes this long.
    double staged_vector_cycles = 2;
    // Each pixel of the panel adds this.
    double staged_pixel_cycles = 3;
    // Gathering or scattering a single element takes this long.
    double scattered_element_cycles = 1.2;
    // Transposing a planar tensor takes this long for each vector.
    double transposed_vector_cycles = 7;
    // Each contiguous run of a planar tensor starts with a cache miss.
    double run_start_cycles = 25;
    // The border pass takes this long to gather one tap of one position.
    double border_tap_cycles = 25;
    // Each instruction of a fused step takes this long for a vector.
    double step_cycles = 0.5;
    // Storing a vector adds this, where the last tile is only partly inside the result.
    double masked_store_cycles = 0;

    // --- Traffic from beyond L2. A rate counts only the time that multiplying does not hide.

    // Weights stay in L2 from task to task if they fit in this share of it.
    double resident_weight_share = 0.5;
    // One kernel can count on this much of the cache that cores share.
    double shared_cache_bytes = 6 << 20;
    // The source comes from that cache at this rate.
    double shared_cache_bytes_per_cycle = 24;
    // Data that is read again by other tasks comes from it at this rate.
    double refetched_bytes_per_cycle = 12;
    // Data that outgrows it comes from memory at this rate.
    double memory_bytes_per_cycle = 4;
    // A read that the hardware did not foresee waits this long.
    double memory_latency_cycles = 250;
    // A large result reaches memory at this rate.
    double written_bytes_per_cycle = 1.6;
    // Weights that other layers have evicted come back at this rate.
    double cold_bytes_per_cycle = 3.7;
    // This share of a task's work does not overlap with writing its result.
    double unhidden_work_share = 0.0625;
    // Winograd stores in bursts, so this share of its work or of its writing, whichever is less, is added
    // too.
    double unhidden_winograd_share = 0.25;
    // Each byte of scratch that has left L1 adds this.
    double l1_spill_byte_cycles = 0;
    // All of it has left once it is this many times too large.
    double l1_spill_span = 4;
    // Each byte that a later phase or set finds no longer in L2 adds this.
    double revisited_byte_cycles = 0;
    // Each pixel from beyond L2 adds this, if a task takes only some of its channels.
    double cut_pixel_cycles = 0;
    // Each pixel of a depthwise task adds the first for each further block along N, and the second if other
    // cores write the rest of its channels.
    double revisited_pixel_cycles = 12;
    double shared_pixel_cycles = 40;

    // --- Tasks.

    // Starting a task takes this long.
    double task_entry_cycles = 600;
    // Cores never run in step, so the last one ends this many tasks late.
    double straggling_tasks = 0.1;
    // A plan with merged rows is slower, as it reads short runs of many planes.
    double merged_rows_factor = 1.3;

    // --- Winograd's transforms, and its guard.

    // Each pass of a transform takes this long for one vector of one point.
    double transformed_vector_cycles = 1.6;
    // Each point beyond the fourth along that pass's axis adds this, since longer transforms have more terms.
    double transform_term_cycles = 0;
    // A transform of integers takes this many times as long.
    double exact_transform_factor = 1;
    // A transform that reads the tensor itself adds this.
    double in_place_pass_cycles = 2.5;
    // A pass also waits for this share of each vector to come from L3.
    double transform_fetch_share = 0.5;
    // Transforming a sum back costs this share of transforming the source.
    double sum_transform_share = 0.5;
    // Storing the result moves this many times its bytes to and from L3.
    double result_traffic_factor = 1.5;
    // It moves this many times where several tiles write parts of a cache line.
    double split_line_traffic_factor = 6;
    // The guard takes this long to find the largest magnitude in one pixel of the source.
    double guard_pixel_cycles = 3;
    // Each vector of that pixel's channels adds this.
    double guard_vector_cycles = 1;
    // The guard takes this long to give its verdict on one position of the result.
    double guard_verdict_cycles = 2;

    // --- Winograd's weights and scratch, which compete for the caches. Each spill sets in gradually: it
    // starts when a cache is filled to one share, and is complete a span later.

    // Weights leave L2, as they and the scratch fill it.
    double weight_spill_start = 0.5;
    double weight_spill_span = 0.75;
    // The weights that have left cost this many times their bytes from L3.
    double weight_traffic_factor = 0.9;
    // Each of their lines adds this, if a tile is as wide as it is tall. A taller one has more time to fetch
    // them.
    double weight_line_cycles = 0;
    // Weights leave L3 too, as they fill it.
    double l3_spill_start = 0.3;
    double l3_spill_span = 0.5;
    // Other tenants of a large L3 leave no more than this of it.
    double largest_l3_bytes = 128 << 20;
    // Each byte of weights that has left L3 adds this.
    double far_byte_cycles = 0.125;
    // The scratch leaves L2, as it and the passing weights fill it.
    double scratch_spill_start = 0.5;
    double scratch_spill_span = 1.2;
    // Weights that only pass through L2 evict this share of their size.
    double passing_weight_share = 0.4;

    // --- Weight gradients.

    // Multiplying operands that are read in place takes this many times as long.
    double gradient_in_place_factor = 1.1;
    // A depthwise tile that LLVM spills takes this many times as long again.
    double gradient_spill_factor = 1.3;
    // A masked load costs this many times more, as each position makes its mask.
    double gradient_masking_factor = 2;
    // Each row adds this if a patch cuts it, since its masks are then worked out at run time.
    double gradient_cut_row_cycles = 0;
    // Adding a vector of a tile to the task's sums takes this long.
    double gradient_sum_cycles = 2;
    // Reading an operand costs as much as this many passes of its transform.
    double gradient_staging_passes = 0.5;
    // Panels that have left L1 cost this many times more than a forward product's.
    double gradient_l1_spill_factor = 2;
    // The panels and sums stay in L2 if they fit in this share of it.
    double gradient_l2_share = 0.6;
    // Operands that outgrow the shared cache arrive at this rate.
    double gradient_memory_bytes_per_cycle = 8;
    // Winograd's guard reads both operands once more, and takes this long for each vector of them.
    double gradient_guard_cycles = 10;
    // A Winograd plan must win by this factor, since its estimate is less sure.
    double gradient_winograd_factor = 1;

    bool operator==(const CostProfile &) const = default;
};

// One number of a profile, under the name that machine files give it.
struct CostField {
    std::string_view name;
    double CostProfile::*member;

    // The range keeps every estimate finite. A duration may be zero, but the formulas divide by the others.
    double least() const { return name.ends_with("_cycles") ? 0 : 1e-4; }
    static constexpr double most = 1e12;
};

std::span<const CostField> cost_fields();

}  // namespace tilewright
