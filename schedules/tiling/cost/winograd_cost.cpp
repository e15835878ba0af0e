#include <algorithm>
#include <cmath>

#include "schedules/tiling/cost/cost_terms.h"
#include "support/integers.h"

namespace tilewright {
namespace {

// From 0 to 1, as `value` goes from `start` to `end`.
double progress(double value, double start, double end) {
    return std::clamp((value - start) / (end - start), 0.0, 1.0);
}

// Both of Winograd's transforms. They wait for the tensors, the source the more so, as it is read in
// overlapping tiles.
double transform_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const ConvolutionPlan &plan = geometry.plan;
    const double points = real(geometry.product.points());
    const double sources = real(geometry.columns.extent * geometry.staged_rows() * geometry.chunks) * points;
    const double source_vectors = sources * real(ceil_div(plan.channel_run, plan.tile.lanes));
    const double sum_vectors =
        real(plan.block.m * ceil_div(plan.task.n, std::min(plan.tile.n, plan.tile.lanes))) * points;
    const double in_place = geometry.product.source_is_planar ? 0 : rates_of(machine).in_place_pass_cycles;
    const double vector_cycles = transformed_vector_cycles + in_place +
                                 real(machine.vector_bytes) / real(2 * machine.l3_bytes_per_cycle);
    const double in_row = real(geometry.columns.extent * geometry.product.width.points());
    // Tiles that are narrower than a cache line each fetch it to write their part.
    const bool shares_lines =
        !geometry.product.result_is_planar && geometry.n_tiles > 1 && plan.tile.n < line_floats;
    return vector_cycles * transform_passes(plan) * (source_vectors + sum_vectors / 2) +
           deplaning_cycles(geometry, sources / in_row, in_row) +
           (shares_lines ? 6 : 1.5) * result_bytes(plan) / real(machine.l3_bytes_per_cycle);
}

// Of weights that are read again and again. Other tenants of a large L3 leave no more than `far_bytes` of it.
double share_from_memory(double bytes, const CpuMachine &machine) {
    constexpr double far_bytes = 128 << 20;
    return std::max(progress(bytes, 0, far_bytes), progress(bytes / real(machine.l3_bytes), 0.3, 0.8));
}

}  // namespace

// Winograd's weights and scratch are several times a direct product's, and compete for L2. These figures are
// fitted to 2,500 timed plans of 69 layers on Emerald Rapids.
double winograd_cycles(const Geometry &geometry, const CpuMachine &machine, double multiplying) {
    constexpr double far_cycles_per_byte = 0.125;
    const ConvolutionPlan &plan = geometry.plan;
    const double l2_bytes = real(machine.l2_bytes);
    const double l3_cycles_per_byte = 1 / real(machine.l3_bytes_per_cycle);
    const double scratch = real(geometry.scratch_bytes());
    const double packed = share_of_weights_read(geometry) * real(f32_bytes * geometry.packed_elements());

    const double fetched = progress((packed + scratch) / l2_bytes, 0.5, 1.25) *
                           share_of_weights_read(geometry) *
                           real(f32_bytes * geometry.k * geometry.product.points()) * real(plan.task.n);
    const double fetching =
        fetched * (0.9 * l3_cycles_per_byte + share_from_memory(packed, machine) * far_cycles_per_byte);

    // Weights that only pass through evict less than their size.
    const double spilled = progress((scratch + std::min(0.4 * packed, l2_bytes / 2)) / l2_bytes, 0.5, 1.7);
    const double blocks = real(plan.panel.n / plan.block.n);
    const double moved =
        (real(geometry.source_panel_bytes()) * (1 + blocks) + 2 * real(geometry.sums_bytes()) * blocks) /
        real(geometry.phases_per_block());

    return (plan.block.prefetch ? std::hypot(multiplying, fetching) : multiplying + fetching) +
           transform_cycles(geometry, machine) + spilled * moved * l3_cycles_per_byte;
}

}  // namespace tilewright
