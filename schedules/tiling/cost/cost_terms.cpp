#include "schedules/tiling/cost/cost_terms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/plan/cutting.h"
#include "support/integers.h"

namespace tilewright {

double multiply_cycles(const ConvolutionPlan &plan, const RegisterTile &tile, double streamed_vectors,
                       const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const double multiplies = real(tile.m * tile.vectors());
    const double rows_per_load = is_neon(machine) && tile.k_lanes == 1 ? real(machine.f32_lanes()) : 1;
    const double loads = real(tile.vectors()) +
                         (plan.algorithm == Algorithm::depthwise ? multiplies : real(tile.m) / rows_per_load);
    // Without an instruction of its own, a dot product of bytes takes a second multiply to widen its sums.
    const double factor = plan.arithmetic.multiplies_bytes() ? (machine.has_byte_dot() ? 1 : 2)
                          : plan.arithmetic.is_exact() && machine.u8_dot == 0 ? costs.unfused_product_factor
                                                                              : 1;
    return std::max({multiplies / costs.multiplies_per_cycle * factor, loads / real(machine.loads_per_cycle),
                     streamed_vectors * costs.l2_vector_cycles,
                     plan.arithmetic.flushes() ? costs.dot_latency_cycles : costs.multiply_latency_cycles}) +
           loads * costs.load_contention_cycles + streamed_vectors * costs.l2_contention_cycles;
}

double transform_term_cycles(const Contraction &product, const CostProfile &costs) {
    constexpr int64_t short_transform = 4;
    int64_t terms = 0;
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        terms += std::max<int64_t>(axis->points() - short_transform, 0);
    }
    return real(terms) * costs.transform_term_cycles;
}

double l1_spill_cycles(double scratch_bytes, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    return scratch_bytes * costs.l1_spill_byte_cycles *
           progress(scratch_bytes / real(machine.l1_bytes), 0.5, costs.l1_spill_span);
}

double lines_for_pixels(const Contraction &product, const CpuMachine &machine) {
    const int64_t pixel_bytes = product.source_element_bytes * product.groups * product.source_channels;
    return real(machine.l1_bytes) /
           real(std::max(std::gcd(pixel_bytes, page_bytes), f32_bytes * line_floats));
}

double cut_pixel_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const ConvolutionPlan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const auto pixels_waiting = [&](bool is_planar, double per_position, double tensor_bytes) {
        return is_planar ? 0
                         : per_position * task_outputs(plan) *
                               progress(tensor_bytes / real(machine.l2_bytes * machine.cores), 0.5, 2);
    };
    const double read = real(lesser(product.height.taps, product.height.position_step) *
                             lesser(product.width.taps, product.width.position_step));
    const double sources = pixels_waiting(product.source_is_planar, read, source_bytes(product));
    const double results = pixels_waiting(product.result_is_planar, 1,
                                          real(product.result_element_bytes * product.result_elements()));
    const bool cuts_result = plan.task.n < product.n || product.sets > 1;
    const bool cuts_source = geometry.is_depthwise() ? cuts_result : product.sets > 1;
    return costs_of(machine).cut_pixel_cycles * ((cuts_source ? sources : 0) + (cuts_result ? results : 0));
}

double interleaving_cycles(const Geometry &geometry, double rows, double pixels, const CostProfile &costs) {
    const int64_t channels = geometry.is_depthwise() ? geometry.plan.task.n : geometry.plan.channel_run;
    // Integers that do not fill whole elements are gathered too, and each is loaded alone. So is a run that
    // is longer than all the channels, since its index is clamped.
    const Contraction &product = geometry.product;
    const bool is_ragged = (may_be(product.spare_channels) && !product.width_in_k) ||
                           geometry.plan.channel_run > product.source_channels;
    if (product.source_is_planar ? geometry.strip_columns == 0 : is_ragged) {
        const int64_t loads = geometry.is_exact() ? geometry.plan.arithmetic.k_per_instruction : 1;
        return costs.scattered_element_cycles * rows * pixels * real(channels * loads);
    }
    if (!product.source_is_planar) {
        return 0;
    }
    const int64_t lanes = geometry.staged_lanes();
    return costs.transposed_vector_cycles * rows * real(ceil_div(channels, lanes)) *
           real(round_up(geometry.strip_columns, widest_vector(geometry.strip_columns, lanes)));
}

double share_inside(const ProductAxis &axis, int64_t together) {
    constexpr int64_t most_counted_taps = 16;
    constexpr double least_share = 0.1;
    if (!axis.reads_padding || axis.result_step > 1 || axis.is_transformed()) {
        return 1;
    }
    const int64_t origin =
        axis.transposed ? axis.padding - (axis.taps - 1) * axis.tap_step : 0 - axis.padding;
    int64_t inside = 0;
    for (int64_t tap = 0; tap < std::min<int64_t>(axis.taps, most_counted_taps); ++tap) {
        const int64_t offset = origin + tap * axis.tap_step;
        const int64_t first = std::max<int64_t>(ceil_div(-offset, axis.position_step), 0);
        const int64_t end = lesser(ceil_div(axis.source_extent - offset, axis.position_step), axis.positions);
        inside += first < end ? ceil_div(end, together) - first / together : 0;
    }
    const int64_t tests = ceil_div(axis.positions, together) * lesser(axis.taps, most_counted_taps);
    return std::max(real(inside) / real(tests), least_share);
}

double share_of_weights_read(const Geometry &geometry) {
    return geometry.skips_padding() ? share_inside(geometry.product.depth, 1) : 1;
}

double result_bytes(const Geometry &geometry) {
    return task_outputs(geometry.plan) * real(geometry.product.result_element_bytes * geometry.plan.task.n);
}

double scan_cycles(double bytes, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    return bytes / real(machine.cores) /
           (bytes <= costs.shared_cache_bytes ? costs.refetched_bytes_per_cycle
                                              : costs.memory_bytes_per_cycle);
}

double until_the_last_core(double task_cycles, int64_t tasks, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const double straggling = machine.cores > 1 ? costs.straggling_tasks : 0;
    // An idle core's cache and share of the bandwidth go unused too.
    const double idling = std::sqrt(std::max(real(machine.cores) / real(tasks), 1.0));
    return (costs.task_entry_cycles + task_cycles) * idling *
           (real(ceil_div(tasks, machine.cores)) + straggling);
}

}  // namespace tilewright
