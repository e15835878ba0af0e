#include <algorithm>

#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/cost_terms.h"

namespace tilewright {
namespace {

// The share of a tile's loads that mask off padding.
double share_masked(const GradientGeometry &geometry) {
    const Geometry &forward = geometry.forward;
    const auto share_at_ends = [](const ProductAxis &axis) {
        return real((axis.taps - 1) * axis.tap_step) / real(axis.positions);
    };
    return !forward.masks_padding() ? 0
           : !forward.splits_off_borders()
               ? 1
               : std::min(share_at_ends(forward.product.height) + share_at_ends(forward.product.width), 1.0);
}

// The time in which one tile adds up one position.
double position_cycles(const GradientGeometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const Geometry &forward = geometry.forward;
    const WeightGradientPlan::Tile &tile = geometry.plan.tile;
    const auto multiplying = [&](double streamed_share) {
        return multiply_cycles(forward.plan, tile.in_registers(), streamed_share * real(tile.vectors()),
                               machine);
    };
    if (geometry.is_staged()) {
        // Neighbouring tiles read the same gradients and the same lines of the source, which L1 may not keep.
        const int64_t bytes = f32_bytes * geometry.plan.panel.patch.positions() * (tile.n + line_floats);
        return multiplying(progress(real(bytes) / real(machine.l1_bytes), 0.5, 0.5));
    }
    const double in_place = costs.gradient_in_place_factor * multiplying(1);
    const double masking =
        share_masked(geometry) * costs.gradient_masking_factor * costs.masked_load_cycles * real(tile.k);
    if (!forward.is_depthwise()) {
        return in_place + masking;
    }
    // A depthwise tile keeps the values that neighbouring columns share, and LLVM spills a large one. The
    // next row reads the same pixels again, if L1 has had sets enough to keep them.
    const bool spills = tile.vectors() > 1 && 2 * tile.k * tile.vectors() > machine.vector_registers;
    const ProductAxis &height = forward.product.height;
    const double pixels = real(forward.columns.extent * ((height.taps - 1) * height.tap_step + 1));
    return in_place * (spills ? costs.gradient_spill_factor : 1) + masking +
           costs.crowded_load_cycles * real(tile.k) *
               progress(pixels / lines_for_pixels(forward.product, machine), 0.5, 1);
}

}  // namespace

double estimated_cycles(const GradientGeometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const Geometry &forward = geometry.forward;
    const Contraction &product = forward.product;
    const WeightGradientPlan &plan = geometry.plan;
    const double points = real(product.points());
    const double passes = transform_passes(plan.transform);
    const double positions = real(plan.panel.patch.positions());
    const double n_vectors = real(plan.task.n / plan.tile.lanes);
    const double tile_vectors = real(plan.tile.k * plan.tile.vectors());
    const double tiles = real(geometry.m_tiles) * real(plan.task.n / plan.tile.n) * points;

    // Patches at the edges multiply less, but stage as much.
    const double filled = real(product.planes()) * real(product.height.positions * product.width.positions) /
                          real(forward.patches.positions());
    const double addressing =
        geometry.tiles_stay_in_runs ? 0 : costs.position_address_cycles * real(plan.tile.k);
    const bool cuts_masked_rows =
        forward.masks_padding() && plan.panel.patch.columns < product.width.positions;
    const double multiplying =
        tiles * (filled * position_cycles(geometry, machine) +
                 real(plan.panel.patch.planes * plan.panel.patch.rows) *
                     (costs.tap_row_cycles + addressing * costs.row_address_share +
                      (cuts_masked_rows ? costs.gradient_cut_row_cycles : 0)) +
                 costs.tile_entry_cycles + addressing + costs.gradient_sum_cycles * tile_vectors);

    const int64_t pixel = forward.is_depthwise() ? plan.task.n : plan.channel_run;
    const double pixels =
        real(forward.columns.extent * forward.staged_rows() * geometry.stretch_chunks) * points;
    const double vectors = pixels * real(ceil_div(pixel, plan.tile.lanes)) + positions * points * n_vectors;
    const double in_row = real(forward.columns.extent * product.width.points());
    const double gradients = positions * real(plan.transform.positions() * plan.task.n);
    const double staging =
        vectors * (passes > 0 ? costs.transformed_vector_cycles * (passes + costs.gradient_staging_passes) +
                                    transform_term_cycles(product, costs)
                              : costs.staged_vector_cycles) +
        pixels * (passes > 0 ? 0 : costs.staged_pixel_cycles) +
        interleaving_cycles(forward, pixels / in_row, in_row, costs) +
        (product.result_is_planar ? costs.scattered_element_cycles * gradients : 0);

    // Every task fetches its operands afresh, and sums that outgrow L2 come and go with each step.
    const double tensor_bytes = real(f32_bytes) * real(product.planes()) *
                                real(product.height.positions * product.width.positions) *
                                real(plan.transform.positions() * product.groups *
                                     (product.source_channels + product.result_channels));
    // Cache lines come in pairs, however few of their channels a depthwise task takes.
    const double overfetch = forward.is_depthwise() && !product.source_is_planar
                                 ? std::max(real(lesser(2 * line_floats, product.n)) / real(plan.task.n), 1.0)
                                 : 1;
    const double fetched = overfetch * real(f32_bytes) *
                           (gradients + pixels / points * real(plan.transform.positions() * pixel));
    const double held = real(geometry.panel_bytes() + geometry.sums_bytes());
    const double spilled = progress(held / (costs.gradient_l2_share * real(machine.l2_bytes)), 1, 1);
    const double tensor_rate = tensor_bytes > costs.shared_cache_bytes ? costs.gradient_memory_bytes_per_cycle
                                                                       : costs.shared_cache_bytes_per_cycle;
    const double fetching = fetched / tensor_rate + cut_pixel_cycles(forward, machine) +
                            spilled * 2 * held / costs.shared_cache_bytes_per_cycle;

    const double sums = tiles * tile_vectors;
    const double share = real(geometry.share_bytes() / f32_bytes);
    const double round =
        real(geometry.round_patches) *
            (multiplying +
             (geometry.is_staged() ? staging + costs.gradient_l1_spill_factor *
                                                   l1_spill_cycles(real(geometry.panel_bytes()), machine)
                                   : 0) +
             fetching) +
        sums * costs.transformed_vector_cycles * (1 + passes);
    const double storing = share * costs.scattered_element_cycles * (plan.task.parts > 1 ? 2 : 1);
    const double task =
        (real(geometry.rounds) * round + storing) * (passes > 0 ? costs.gradient_winograd_factor : 1);

    // Before any task starts, Winograd's guard reads both tensors.
    const double guard =
        passes == 0 ? 0
                    : scan_cycles(tensor_bytes, machine) + costs.gradient_guard_cycles * tensor_bytes /
                                                               real(machine.vector_bytes * machine.cores);
    return (until_the_last_core(task, geometry.tasks(), machine) + guard) *
           (plan.merge_rows ? costs.merged_rows_factor : 1);
}

}  // namespace tilewright
