#include "schedules/tiling/cost/cost.h"

#include <algorithm>
#include <cmath>

#include "schedules/tiling/cost/cost_terms.h"
#include "support/integers.h"

namespace tilewright {
namespace {

constexpr int64_t l1_ways = 8;

// How many of the vectors that a tile loads in one step come from L2, and not from L1.
double streamed_vectors(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    if (geometry.is_depthwise()) {
        if (plan.panel.source_k == 0 && window_crowds_l1(geometry.product, plan.tile.lanes)) {
            return real(plan.tile.m * plan.tile.vectors());
        }
        // Each row of taps fetches its row of the source, unless L1 still holds it from the row above.
        const int64_t rows_bytes = f32_bytes * geometry.product.depth.taps * geometry.product.height.taps *
                                   geometry.columns.extent * plan.block.n;
        return progress(real(rows_bytes) / real(machine.l1_bytes) / costs.depthwise_l1_share, 0.75, 0.5) *
               real(plan.tile.m * plan.tile.vectors()) / real(geometry.product.width.taps);
    }
    // Positions a whole number of pages apart compete for one set of L1.
    const bool thrashes = plan.tile.m >= l1_ways && f32_bytes * plan.channel_run % page_bytes == 0;
    // L1 keeps a tile's weights for the next tile along M, if there is one.
    const int64_t unshared = plan.block.m > plan.tile.m ? 1 : geometry.product.points();
    const bool streams_weights = f32_bytes * plan.block.k * plan.tile.n * unshared > machine.l1_bytes;
    return real(thrashes ? plan.tile.m : streams_weights ? plan.tile.vectors() : 0);
}

// Phases of a transposed axis leave out the taps that they lack, unless a transform has taken those as zeros.
double share_of_taps(const Contraction &product) {
    double share = 1;
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        share *= axis->is_transformed() ? 1 : real(axis->kernel) / real(axis->taps * axis->kernel_step);
    }
    return share;
}

// The share of the multiplications that is left once tiles have skipped the taps that meet only zeros.
double share_unskipped(const Geometry &geometry) {
    const Contraction &product = geometry.product;
    if (!geometry.skips_padding()) {
        return 1;
    }
    return share_inside(product.depth, 1) * (geometry.skips_rows() ? share_inside(product.height, 1) : 1) *
           (geometry.skips_columns() ? share_inside(product.width, geometry.plan.tile.m) : 1);
}

// LLVM spills a large tile to keep the values that the positions of an unrolled window share; or to load
// early, where the positions' addresses run out of registers.
bool spills(const Geometry &geometry, const CpuMachine &machine) {
    constexpr int64_t most_addresses = 10;
    const RegisterTile &tile = geometry.plan.tile;
    const bool shares = geometry.is_depthwise() && tile.unroll_columns && geometry.product.width.taps > 1;
    const bool lacks_addresses =
        !geometry.tiles_stay_in_rows && !geometry.is_winograd() && tile.m > most_addresses;
    return (shares || lacks_addresses) && 2 * tile.m * tile.vectors() > machine.vector_registers;
}

// What masking off padding adds to a tile's average load. Where whole tiles make up a row, only their ends
// are masked.
double masking_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ProductAxis &width = geometry.product.width;
    if (!geometry.masks_padding()) {
        return 0;
    }
    if (!geometry.tiles_stay_in_rows || geometry.product.phases() > 1) {
        return costs.masked_load_cycles * costs.moving_mask_factor;
    }
    if ((geometry.masks_rows() && geometry.product.height.reads_padding) ||
        width.positions % geometry.patch.columns != 0) {
        return costs.masked_load_cycles;
    }
    return costs.masked_load_cycles *
           std::min(real((width.taps - 1) * width.tap_step) / real(width.taps * geometry.plan.tile.m), 1.0);
}

// What each load of a depthwise tile waits for L1's misses, and for being widened. The tiles of a task's
// channels run in turn, and the next positions then need most of their weights and windows again.
double depthwise_load_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const int64_t columns = (plan.tile.m - 1) * geometry.columns.position_step +
                            (product.width.taps - 1) * geometry.columns.tap_step + 1;
    const int64_t pixels = product.depth.taps * product.height.taps * columns + plan.tile.m + geometry.k;
    const int64_t channels = plan.block.order == Order::n_first ? plan.block.n : plan.tile.n;
    const double missing = costs.window_miss_cycles *
                           progress(real(f32_bytes * pixels * channels) / real(machine.l1_bytes), 1, 1);
    if (plan.panel.source_k > 0) {
        return missing;
    }
    // The taps of a row share what they load.
    const double widened = product.source_element_bytes < f32_bytes
                               ? std::min(real(columns) / real(plan.tile.m * product.width.taps), 1.0)
                               : 0;
    return missing + costs.widened_load_cycles * widened +
           costs.crowded_load_cycles *
               progress(real(columns + plan.tile.m) / lines_for_pixels(product, machine), 0.5, 1);
}

// The terms from here to `writing_cycles` count the cycles of one task, in one phase of one set.

double tile_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const RegisterTile &tile = geometry.plan.tile;
    const double addressing = geometry.tiles_stay_in_rows ? 0 : costs.position_address_cycles * real(tile.m);
    const double rows =
        tile.unroll_rows ? 0 : real(geometry.slices / (tile.unroll_columns ? geometry.row_taps() : Size(1)));
    const double waiting = (masking_cycles(geometry, costs) +
                            (geometry.is_depthwise() ? depthwise_load_cycles(geometry, machine) : 0)) *
                           real(tile.m * tile.vectors());
    return (spills(geometry, machine) ? costs.register_spill_factor : 1) * real(geometry.k / tile.k_lanes) *
               share_of_taps(geometry.product) * share_unskipped(geometry) *
               (multiply_cycles(geometry.plan, geometry.plan.tile, streamed_vectors(geometry, machine),
                                machine) +
                waiting) +
           rows * (costs.tap_row_cycles + addressing * costs.row_address_share) +
           real(geometry.k_stretches) *
               (costs.tile_entry_cycles + addressing +
                real(tile.m * tile.vectors()) *
                    (tile.k_lanes > 1 ? costs.lane_sum_cycles : costs.stored_sum_cycles));
}

double staging_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ConvolutionPlan &plan = geometry.plan;
    if (plan.panel.source_k == 0) {
        return 0;
    }
    const int64_t pixel = geometry.is_depthwise() ? plan.task.n : plan.channel_run;
    const double pixel_cycles =
        costs.staged_pixel_cycles +
        (costs.staged_vector_cycles + costs.step_cycles * real(geometry.product.reading_instructions())) *
            real(ceil_div(pixel, plan.tile.lanes));
    const double rows =
        real(geometry.staged_rows()) * real(geometry.chunks) / real(geometry.phases_per_panel);
    const double columns = real(geometry.columns.extent);
    return rows * columns * pixel_cycles + interleaving_cycles(geometry, rows, columns, costs);
}

double store_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ConvolutionPlan &plan = geometry.plan;
    const Patch &patch = plan.task.patch;
    if (geometry.stores_rows()) {
        return costs.transposed_vector_cycles * real(plan.task.n / plan.tile.lanes) *
               real(patch.planes * patch.rows * plan.transform.planes * plan.transform.rows) *
               real(round_up(geometry.row_columns(), geometry.stored_columns)) /
               real(geometry.phases_per_block());
    }
    const bool scatters =
        geometry.product.result_is_planar || (geometry.is_depthwise() && geometry.product.sets > 1);
    return scatters ? costs.scattered_element_cycles * task_outputs(plan) * real(plan.task.n) : 0;
}

// The steps that follow the sums. A result that is scattered takes them an element at a time.
double finishing_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ConvolutionPlan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const bool scatters = product.result_is_planar && !geometry.stores_rows();
    const bool masks =
        !product.result_is_planar && product.n % plan.tile.n != 0 && !geometry.last_tile_moves_back();
    const int64_t together = scatters ? plan.tile.m : std::min(plan.tile.n, plan.tile.lanes);
    return task_outputs(plan) * real(plan.task.n) / real(together) *
           (costs.step_cycles * real(product.result_step_instructions) +
            (masks ? costs.masked_store_cycles : 0));
}

// Each phase reads the patch's source again, and each phase and each group writes between the others'
// results. Those lines wait in L2 only if all of them fit.
double revisiting_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const Contraction &product = geometry.product;
    const double visits = real(product.phases() * product.sets);
    const double source =
        task_outputs(geometry.plan) * real(product.source_element_bytes * product.source_channels);
    const double bytes = result_bytes(geometry) * visits + source * real(product.sets);
    return visits > 1 ? costs.revisited_byte_cycles * (result_bytes(geometry) + source) *
                            std::max(1 - real(machine.l2_bytes) / 2 / bytes, 0.0)
                      : 0;
}

// A patch cuts each channel of a planar tensor into runs, and every run starts with a miss.
double short_run_cycles(const Geometry &geometry, const CostProfile &costs) {
    const ConvolutionPlan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const int64_t rows =
        plan.task.patch.columns >= product.width.positions ? 1 : plan.task.patch.rows * plan.transform.rows;
    const int64_t sources =
        geometry.chunks * (geometry.is_depthwise() ? plan.task.n : plan.channel_run) * product.depth.points();
    return costs.run_start_cycles * real(rows * plan.task.patch.planes) *
           real((product.source_is_planar ? sources / geometry.phases_per_panel : 0) +
                (product.result_is_planar ? plan.task.n * plan.transform.planes / geometry.phases_per_block()
                                          : 0));
}

// A depthwise product does so little for a pixel that it feels each visit to one. Tasks that share pixels
// also pass the result's lines between their cores.
double pixel_visit_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    if (!geometry.is_depthwise() || geometry.product.result_is_planar) {
        return 0;
    }
    const bool shares_pixels = machine.cores > 1 && plan.task.n < geometry.product.n;
    return real(plan.task.patch.positions()) *
           (real(ceil_div(plan.task.n, plan.block.n) - 1) * costs.revisited_pixel_cycles +
            (shares_pixels ? costs.shared_pixel_cycles : 0));
}

// A large source that is read in place comes from memory, and each row that a patch cuts starts by waiting.
double cut_row_cycles(const Geometry &geometry, const CostProfile &costs) {
    const Patch &patch = geometry.plan.task.patch;
    const Contraction &product = geometry.product;
    const bool waits = geometry.plan.panel.source_k == 0 && patch.columns < product.width.positions &&
                       source_bytes(product) > costs.shared_cache_bytes;
    return waits ? costs.memory_latency_cycles * real(patch.planes * patch.rows) *
                       real(lesser(product.height.taps, product.height.position_step) * product.depth.taps)
                 : 0;
}

// The source comes from beyond L2, and so do the weights, unless they all stay there from task to task.
double fetch_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    const double read = share_of_weights_read(geometry);
    const double packed_bytes = read * real(f32_bytes * geometry.packed_elements());
    const double weights = packed_bytes <= real(machine.l2_bytes) * costs.resident_weight_share
                               ? 0
                               : read * real(geometry.k * geometry.product.points()) * real(plan.task.n);
    const double weight_rate = packed_bytes <= costs.shared_cache_bytes ? costs.refetched_bytes_per_cycle
                                                                        : costs.memory_bytes_per_cycle;
    const Contraction &product = geometry.product;
    const double source = task_outputs(plan) * real(geometry.chunks) *
                          real(geometry.is_depthwise() ? plan.task.n : plan.channel_run) *
                          real(lesser(product.height.taps, product.height.position_step) *
                               lesser(product.width.taps, product.width.position_step));
    // Each task along N fetches the source again. Within a task, neighbouring planes find it in the cache.
    const bool refetches = plan.task.n < product.n && !geometry.is_depthwise();
    const double source_rate = !refetches ? costs.shared_cache_bytes_per_cycle
                               : source_bytes(product) <= costs.shared_cache_bytes
                                   ? costs.refetched_bytes_per_cycle
                                   : costs.memory_bytes_per_cycle;
    return real(f32_bytes) * weights / weight_rate +
           real(product.source_element_bytes) * source / source_rate + cut_row_cycles(geometry, costs);
}

// A task cannot end before its share of a large result has reached memory, however little it multiplies.
double writing_cycles(const Geometry &geometry, const CostProfile &costs) {
    const double bytes = result_bytes(geometry);
    return bytes * real(geometry.tasks()) > 2 * costs.shared_cache_bytes
               ? bytes / costs.written_bytes_per_cycle
               : 0;
}

// The border pass multiplies by every tap, and gathers a copy of its source for each.
double border_cycles(const Contraction &product, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const double rows = real(product.images * product.border_positions * product.sets) *
                        real(product.depth.kernel * product.height.kernel * product.width.kernel);
    const double vectors = real(product.source_channels) * real(ceil_div(product.n, machine.f32_lanes()));
    return rows * (costs.border_tap_cycles + vectors / costs.multiplies_per_cycle) / real(machine.cores);
}

// With cold weights, each core brings those that it needs from memory, while it multiplies.
double cold_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const int64_t sharers = lesser(geometry.tasks() / geometry.patches.positions(), machine.cores);
    return real(machine.cold_weights * f32_bytes * geometry.packed_elements()) *
           share_of_weights_read(geometry) / real(sharers) / costs.cold_bytes_per_cycle;
}

}  // namespace

double source_bytes(const Contraction &product) {
    return real(product.source_element_bytes * product.images * product.groups * product.source_channels) *
           real(product.depth.source_extent * product.height.source_extent * product.width.source_extent);
}

bool window_crowds_l1(const Contraction &product, int64_t lanes) {
    return product.source_element_bytes * product.groups % (page_bytes / 2) == 0 && lanes < line_floats &&
           product.width.position_step == 1 && product.window_taps() > 1;
}

double estimated_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const CostProfile &costs = costs_of(machine);
    const ConvolutionPlan &plan = geometry.plan;
    const double tiles = real(geometry.m_tiles) * real(plan.task.n / plan.tile.n);
    const double multiplying = tiles * real(geometry.product.points()) * tile_cycles(geometry, machine);
    const double computing = geometry.is_winograd() ? winograd_cycles(geometry, machine, multiplying)
                                                    : multiplying + staging_cycles(geometry, costs) +
                                                          fetch_cycles(geometry, machine);
    const double product = computing + l1_spill_cycles(real(geometry.scratch_bytes()), machine) +
                           store_cycles(geometry, costs) + finishing_cycles(geometry, costs) +
                           short_run_cycles(geometry, costs) + cut_pixel_cycles(geometry, machine) +
                           revisiting_cycles(geometry, machine) + pixel_visit_cycles(geometry, machine);
    const double writing = writing_cycles(geometry, costs);
    const double unhidden =
        product * costs.unhidden_work_share +
        (geometry.is_winograd() ? std::min(product, writing) * costs.unhidden_winograd_share : 0);
    // The last task along N leaves out the tiles that it lacks, but some core must run a whole task.
    const double filled =
        std::max(real(geometry.n_tiles * plan.tile.n) / real(round_up(geometry.product.n, plan.task.n)),
                 1 / real(ceil_div(geometry.tasks(), machine.cores)));
    const double task = filled * (std::max(product, writing) + unhidden) * real(geometry.product.phases()) *
                        real(plan.task.sets);
    // A kernel with bf16 dot products first looks for subnormals in its whole source.
    const double scan = plan.arithmetic.flushes() ? scan_cycles(source_bytes(geometry.product), machine) : 0;
    const double cycles =
        std::hypot(until_the_last_core(task, geometry.tasks(), machine), cold_cycles(geometry, machine)) +
        border_cycles(geometry.product, machine) + scan;
    return cycles * (plan.merge_rows ? costs.merged_rows_factor : 1);
}

}  // namespace tilewright
