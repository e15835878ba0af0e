#include <algorithm>

#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/cost_terms.h"

namespace tilewright {

double estimated_cycles(const GradientGeometry &geometry, const CpuMachine &machine) {
    const Rates rates = rates_of(machine);
    const Geometry &forward = geometry.forward;
    const Contraction &product = forward.product;
    const ConvolutionPlan plan = as_convolution(geometry.plan);
    const double points = real(product.points());
    const double passes = transform_passes(plan);
    const double positions = real(plan.block.m);
    const double n_vectors = real(plan.task.n / plan.tile.lanes);
    const double tile_vectors = real(plan.tile.m * plan.tile.vectors());
    const double tiles = real(geometry.m_tiles) * real(plan.task.n / plan.tile.n) * points;

    // Patches at the edges multiply less, but stage as much.
    const double filled = real(product.planes()) * real(product.height.positions * product.width.positions) /
                          real(forward.patches.positions());
    const double addressing = geometry.tiles_stay_in_runs ? 0 : position_address_cycles * real(plan.tile.m);
    // Each position works out its masks afresh.
    const double masking = forward.masks_padding() ? 2 * rates.masked_load_cycles * real(plan.tile.m) : 0;
    const double step = geometry.is_staged()
                            ? multiply_cycles(plan, 0, machine)
                            : 1.1 * multiply_cycles(plan, plan.tile.vectors(), machine) + masking;
    const double multiplying =
        tiles * (filled * step +
                 real(plan.task.patch.planes * plan.task.patch.rows) * (tap_row_cycles + addressing / 8) +
                 tile_entry_cycles + addressing + 2 * tile_vectors);

    const int64_t pixel = forward.is_depthwise() ? plan.task.n : plan.channel_run;
    const double pixels =
        real(forward.columns.extent * forward.staged_rows() * geometry.step_chunks) * points;
    const double vectors = pixels * real(ceil_div(pixel, plan.tile.lanes)) + positions * points * n_vectors;
    const double in_row = real(forward.columns.extent * product.width.points());
    const double gradients = positions * real(plan.transform.positions() * plan.task.n);
    const double staging =
        vectors * (passes > 0 ? transformed_vector_cycles * (passes + 0.5) : staged_vector_cycles) +
        pixels * (passes > 0 ? 0 : staged_pixel_cycles) + deplaning_cycles(forward, pixels / in_row, in_row) +
        (product.result_is_planar ? scattered_element_cycles * gradients : 0);

    // Every task fetches its operands afresh, and sums that outgrow L2 come and go with each step.
    const double tensor_bytes = real(f32_bytes) * real(product.planes()) *
                                real(product.height.positions * product.width.positions) *
                                real(plan.transform.positions() * product.groups *
                                     (product.source_channels + product.result_channels));
    const double fetched =
        real(f32_bytes) * (gradients + pixels / points * real(plan.transform.positions() * pixel));
    const double held = real(geometry.panel_bytes() + geometry.sums_bytes());
    const double spilled = std::clamp(held / (0.6 * real(machine.l2_bytes)) - 1, 0.0, 1.0);
    const double fetching =
        fetched / (tensor_bytes > shared_cache_bytes ? rates.memory_bytes_per_cycle * 2
                                                     : rates.shared_cache_bytes_per_cycle) +
        spilled * 2 * held / rates.shared_cache_bytes_per_cycle;

    const double sums = tiles * tile_vectors;
    const double share = real(geometry.share_bytes() / f32_bytes);
    const double round =
        real(geometry.steps) * (multiplying + (geometry.is_staged() ? staging : 0) + fetching) +
        sums * transformed_vector_cycles * (1 + passes);
    const double storing = share * scattered_element_cycles * (geometry.plan.task.parts > 1 ? 2 : 1);
    return until_the_last_core(
        (real(geometry.rounds) * round + storing) * (passes > 0 ? rates.winograd_margin : 1),
        geometry.tasks(), machine);
}

}  // namespace tilewright
