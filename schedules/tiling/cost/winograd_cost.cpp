#include <algorithm>
#include <cmath>

#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/cost_terms.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/guard_geometry.h"
#include "schedules/tiling/plan/winograd.h"
#include "support/integers.h"

namespace tilewright {
namespace {

// The time of both transforms. Each waits for its tensor, and the source's waits longer, because it is read
// in overlapping tiles.
double transform_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    const double points = real(geometry.product.points());
    const double sources = real(geometry.columns.extent * geometry.staged_rows() * geometry.chunks) * points;
    const double source_vectors = sources * real(ceil_div(plan.channel_run, plan.tile.lanes));
    const double sum_vectors =
        real(plan.block.m * ceil_div(plan.task.n, std::min(plan.tile.n, plan.tile.lanes))) * points;
    const double in_place = geometry.product.source_is_planar ? 0 : costs.in_place_pass_cycles;
    const double vector_cycles =
        costs.transformed_vector_cycles + in_place +
        costs.transform_fetch_share * real(machine.vector_bytes) / real(machine.l3_bytes_per_cycle);
    const double in_row = real(geometry.columns.extent * geometry.product.width.points());
    // Tiles that are narrower than a cache line each fetch it to write their part.
    const bool shares_lines =
        !geometry.product.result_is_planar && geometry.n_tiles > 1 && plan.tile.n < line_floats;
    return (vector_cycles * transform_passes(plan.transform) +
            transform_term_cycles(geometry.product, costs)) *
               (source_vectors + sum_vectors * costs.sum_transform_share) *
               (geometry.is_exact() ? costs.exact_transform_factor : 1) +
           source_vectors * costs.step_cycles * real(geometry.product.reading_instructions()) +
           interleaving_cycles(geometry, sources / in_row, in_row, costs) +
           (shares_lines ? costs.split_line_traffic_factor : costs.result_traffic_factor) *
               result_bytes(geometry) / real(machine.l3_bytes_per_cycle);
}

// The guard scans all of the source that a task's tiles read, and then judges each position of the result. It
// applies the input's steps for itself.
double guard_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ConvolutionPlan &plan = geometry.plan;
    const auto [columns, rows, depth] = GuardGeometry(geometry).footprint;
    const double pixels = real(plan.task.patch.planes * depth.extent) * real(rows.extent * columns.extent);
    const double vectors = real(geometry.product.source_channels) / real(plan.tile.lanes);
    const double steps = costs.step_cycles * real(geometry.product.source_step_instructions);
    return pixels * (costs.guard_pixel_cycles + vectors * (costs.guard_vector_cycles + steps)) +
           task_outputs(plan) * costs.guard_verdict_cycles;
}

// The share that L3 cannot keep of weights that are read again and again.
double share_from_memory(double bytes, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    return std::max(progress(bytes, 0, costs.largest_l3_bytes),
                    progress(bytes / real(machine.l3_bytes), costs.l3_spill_start, costs.l3_spill_span));
}

// The gradient of a transposed convolution is a `conv`. Such a layer's kernel is usually a multiple of its
// stride, which that of an ordinary strided layer seldom is.
bool likely_reads_a_gradient(Convolution::Kind kind, const Contraction &product) {
    const ProductAxis &width = product.width;
    return kind == Convolution::grad_input || (kind == Convolution::forward && width.position_step > 1 &&
                                               width.kernel % width.position_step == 0);
}

}  // namespace

// Both curves follow the tensors of U-Nets and a ResNet. An activation's tile is rarely over 6 times its
// window. But once a network has learnt to segment, its gradient is large only where it is still wrong: about
// 0.4 / ratio of the outputs are then rejected, and their neighbours are recomputed with them.
double expected_fallback_share(const Convolution &problem, const Contraction &product) {
    if (product.is_exact) {
        return is_likely_too_heavy(problem, product) ? 1 : 0;
    }
    const double ratio = most_tile_ratio(product);
    return std::min(1.0,
                    likely_reads_a_gradient(problem.kind, product) ? 1 / ratio : std::pow(2.5 / ratio, 8));
}

// Winograd's weights and scratch are several times a direct product's, and compete for L2.
double winograd_cycles(const Geometry &geometry, const CpuMachine &machine, double multiplying) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    const double l2_bytes = real(machine.l2_bytes);
    const double l3_cycles_per_byte = 1 / real(machine.l3_bytes_per_cycle);
    const double scratch = real(geometry.scratch_bytes());
    const double packed = share_of_weights_read(geometry) * real(f32_bytes * geometry.packed_elements());

    const double fetched =
        progress((packed + scratch) / l2_bytes, costs.weight_spill_start, costs.weight_spill_span) *
        share_of_weights_read(geometry) * real(f32_bytes * geometry.k * geometry.product.points()) *
        real(plan.task.n);
    const double fetching = fetched * (costs.weight_traffic_factor * l3_cycles_per_byte +
                                       share_from_memory(packed, machine) * costs.far_byte_cycles);

    const double waiting = costs.weight_line_cycles * fetched / real(f32_bytes * line_floats) *
                           real(plan.tile.vectors()) / real(plan.tile.m);

    const double spilled =
        progress((scratch + std::min(costs.passing_weight_share * packed, l2_bytes / 2)) / l2_bytes,
                 costs.scratch_spill_start, costs.scratch_spill_span);
    const double blocks = real(plan.panel.n / plan.block.n);
    const double moved =
        (real(geometry.source_panel_bytes()) * (1 + blocks) + 2 * real(geometry.sums_bytes()) * blocks) /
        real(geometry.phases_per_block());

    return (plan.block.prefetch ? std::hypot(multiplying, fetching) : multiplying + fetching) +
           transform_cycles(geometry, machine) + (geometry.is_guarded() ? guard_cycles(geometry, costs) : 0) +
           spilled * moved * l3_cycles_per_byte + waiting;
}

}  // namespace tilewright
