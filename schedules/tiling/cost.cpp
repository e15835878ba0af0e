#include "schedules/tiling/cost.h"

#include <algorithm>
#include <cmath>

#include "problem/integers.h"

namespace tilewright {
namespace {

// Round figures for a current core, checked on AMD's Zen 3 and 4 and on Intel's Skylake with `scripts/dev.py
// bench`.
constexpr double multiplies_per_cycle = 2;
constexpr double loads_per_cycle = 2;
constexpr double l2_vector_cycles = 2.2;
constexpr double multiply_latency_cycles = 4.5;
constexpr double dot_latency_cycles = 6.5;
constexpr double load_contention_cycles = 0.04;  // Per load, even where loads are not the limit.
constexpr double tile_entry_cycles = 16;
constexpr double lane_sum_cycles = 4;
constexpr double tap_row_cycles = 2;
constexpr double position_address_cycles = 4;  // Where a tile may cross rows, each position divides.
constexpr double staged_vector_cycles = 2;
constexpr double staged_pixel_cycles = 3;
constexpr double scattered_element_cycles = 1.2;
constexpr double transposed_vector_cycles = 7;
constexpr double shared_cache_bytes = 6 << 20;     // The share of it that one kernel can count on.
constexpr double transformed_vector_cycles = 1.6;  // For each point, in each pass.
constexpr double run_start_cycles = 25;
constexpr double rim_tap_cycles = 25;
constexpr double written_bytes_per_cycle = 1.6;
constexpr double several_rows_slowdown = 1.5;
constexpr int64_t most_counted_taps = 16;
constexpr int64_t l1_ways = 8;
constexpr int64_t page_bytes = 4096;
constexpr double task_entry_cycles = 600;

// The figures that differ with AVX-512, which has mask registers and fetches a whole line in one load.
struct Rates {
    double masked_load_cycles;
    double shared_cache_bytes_per_cycle;  // Of the part that multiplying does not hide.
    double memory_bytes_per_cycle;
    double winograd_margin;  // It rounds more, and its estimate is the less sure.
};

constexpr Rates rates_of(const CpuMachine &machine) {
    return machine.vector_bytes == 64 ? Rates{0.05, 48, 8, 1.1} : Rates{0.45, 24, 4, 1};
}

double real(int64_t count) {
    return static_cast<double>(count);
}

double transform_passes(const Plan &plan) {
    return (plan.transform.planes > 1) + (plan.transform.rows > 1) + (plan.transform.columns > 1);
}

double source_bytes(const Contraction &product) {
    return real(f32_bytes * product.images * product.groups * product.source_channels) *
           real(product.depth.source_extent * product.height.source_extent * product.width.source_extent);
}

// One step of a tile's sum, with so many of its loads coming from L2.
double multiply_cycles(const Plan &plan, int64_t streamed_vectors) {
    const Plan::Tile &tile = plan.tile;
    const double multiplies = real(tile.m * tile.vectors());
    const double loads =
        real(tile.vectors()) + (plan.algorithm == Algorithm::depthwise ? multiplies : real(tile.m));
    return std::max({multiplies / multiplies_per_cycle, loads / loads_per_cycle,
                     real(streamed_vectors) * l2_vector_cycles,
                     plan.algorithm == Algorithm::dot ? dot_latency_cycles : multiply_latency_cycles}) +
           loads * load_contention_cycles;
}

int64_t streamed_vectors(const Plan &plan, const CpuMachine &machine) {
    // Positions a whole number of pages apart compete for one set of L1.
    const bool thrashes = plan.tile.m >= l1_ways && f32_bytes * plan.channel_run % page_bytes == 0;
    const bool streams_weights = f32_bytes * plan.block.k * plan.tile.n > machine.l1_bytes;
    return thrashes ? plan.tile.m : streams_weights ? plan.tile.vectors() : 0;
}

// Phases of a transposed axis leave out the taps that they lack, unless a transform has taken those as zeros.
double share_of_taps(const Contraction &product) {
    double share = 1;
    for (const ProductAxis *axis : {&product.depth, &product.height, &product.width}) {
        share *= axis->is_transformed() ? 1 : real(axis->kernel) / real(axis->taps * axis->kernel_step);
    }
    return share;
}

// Of an axis with one phase: the share of its taps that meet the source, when so many positions are tested as
// one.
double share_inside(const ProductAxis &axis, int64_t together) {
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
        inside += first < end ? std::min<int64_t>(end - first + together - 1, axis.positions) : 0;
    }
    return std::max(real(inside) / real(axis.positions * lesser(axis.taps, most_counted_taps)), 0.1);
}

// What is left once tiles have skipped the taps that meet only zeros.
double share_unskipped(const Geometry &geometry) {
    const Contraction &product = geometry.product;
    if (!geometry.skips_padding()) {
        return 1;
    }
    return share_inside(product.depth, 1) * (geometry.skips_rows() ? share_inside(product.height, 1) : 1) *
           (geometry.skips_columns() ? share_inside(product.width, geometry.plan.tile.m) : 1);
}

// The rest count cycles for one phase of one set of one task.

double tile_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const Plan::Tile &tile = geometry.plan.tile;
    const double addressing = geometry.tiles_stay_in_rows ? 0 : position_address_cycles * real(tile.m);
    const double rows =
        tile.unroll_rows ? 0 : real(geometry.slices / (tile.unroll_columns ? geometry.row_taps() : Size(1)));
    const bool masks = geometry.plan.panel.source_k == 0 &&
                       (geometry.product.height.reads_padding || geometry.product.width.reads_padding);
    const double masking = masks ? rates_of(machine).masked_load_cycles * real(tile.m * tile.vectors()) : 0;
    return real(geometry.k / tile.k_lanes) * share_of_taps(geometry.product) * share_unskipped(geometry) *
               (multiply_cycles(geometry.plan, streamed_vectors(geometry.plan, machine)) + masking) +
           rows * (tap_row_cycles + addressing / 8) +
           real(geometry.k_steps) *
               (tile_entry_cycles + addressing +
                real(tile.m * tile.vectors()) * (tile.k_lanes > 1 ? lane_sum_cycles : 1));
}

// To bring so many rows of a planar source's view into pixel order, at so many pixels in each.
double deplaning_cycles(const Geometry &geometry, double rows, double pixels) {
    const int64_t channels = geometry.is_depthwise() ? geometry.plan.task.n : geometry.plan.channel_run;
    if (!geometry.product.source_is_planar) {
        return 0;
    }
    if (geometry.strip_columns == 0) {
        return scattered_element_cycles * rows * pixels * real(channels);
    }
    const int64_t lanes = geometry.staged_lanes();
    return transposed_vector_cycles * rows * real(ceil_div(channels, lanes)) *
           real(round_up(geometry.strip_columns, transposed_columns(lanes, geometry.strip_columns)));
}

double staging_cycles(const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    if (plan.panel.source_k == 0) {
        return 0;
    }
    const int64_t pixel = geometry.is_depthwise() ? plan.task.n : plan.channel_run;
    const double pixel_cycles =
        staged_pixel_cycles + staged_vector_cycles * real(ceil_div(pixel, plan.tile.lanes));
    const double rows =
        real(geometry.staged_rows()) * real(geometry.chunks) / real(geometry.phases_per_panel);
    const double columns = real(geometry.columns.extent);
    return rows * columns * pixel_cycles + deplaning_cycles(geometry, rows, columns);
}

double store_cycles(const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    const Patch &patch = plan.task.patch;
    if (geometry.stores_rows()) {
        return transposed_vector_cycles * real(plan.task.n / plan.tile.lanes) *
               real(patch.planes * patch.rows * plan.transform.planes * plan.transform.rows) *
               real(round_up(geometry.row_columns(), geometry.stored_columns)) /
               real(geometry.phases_per_block());
    }
    const bool scatters =
        geometry.product.result_is_planar || (geometry.is_depthwise() && geometry.product.sets > 1);
    return scatters ? scattered_element_cycles * real(patch.positions() * plan.transform.positions()) *
                          real(plan.task.n)
                    : 0;
}

double transform_cycles(const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const double points = real(product.points());
    const double sources = real(geometry.columns.extent * geometry.staged_rows() * geometry.chunks) * points;
    const double source_vectors = sources * real(ceil_div(plan.channel_run, plan.tile.lanes));
    const double sum_vectors =
        real(plan.block.m * ceil_div(plan.task.n, std::min(plan.tile.n, plan.tile.lanes))) * points;
    const double in_row = real(geometry.columns.extent * product.width.points());
    const double passes = transform_passes(plan);
    return (4.5 * passes + 0.4) * source_vectors + (1.2 * passes + 0.3) * sum_vectors +
           deplaning_cycles(geometry, sources / in_row, in_row);
}

double ramp(double value, double start, double length) {
    return std::clamp((value - start) / length, 0.0, 1.0);
}

double winograd_cycles(const Geometry &geometry, const CpuMachine &machine, double multiplying) {
    const Plan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const double l2 = real(machine.l2_bytes);
    const double read = geometry.skips_padding() ? share_inside(product.depth, 1) : 1;
    const double packed = read * real(f32_bytes * geometry.packed_elements());
    const double scratch = real(geometry.scratch_bytes());
    const double blocks = real(plan.panel.n / plan.block.n);
    const double spilled = ramp((scratch + std::min(packed, 1.3 * l2) / 3) / l2, 0.5, 1.2);
    const double trips = (real(geometry.source_panel_bytes()) * (1 + blocks) / 12.7 + real(geometry.sums_bytes()) * blocks / 6.5) / real(geometry.phases_per_block());
    const double weights = read * real(f32_bytes * geometry.k * product.points() * plan.task.n) * ramp((packed + scratch) / l2, 0.66, 0.6) / (packed <= shared_cache_bytes ? 12.3 : 8.8);
    const double both = plan.block.prefetch ? std::cbrt(std::pow(multiplying, 3) + std::pow(weights, 3)) + weights / 6 : multiplying + weights;
    const auto span = [&](const ProductAxis &a, int64_t n) { return real(lesser((n * a.outputs - 1) * a.position_step + a.kernel, a.source_extent)); };
    const Patch &patch = plan.task.patch;
    const double in = 4 * real(product.source_channels * patch.planes) * span(product.width, patch.columns) * span(product.height, patch.rows) * span(product.depth, 1);
    const double out = real(4 * patch.positions() * plan.transform.positions() * plan.task.n);
    return both + transform_cycles(geometry) + spilled * trips + in / 19 + out / 7.3;
}

// A patch cuts each channel of a planar tensor into runs, and every run starts with a miss.
double short_run_cycles(const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    const Contraction &product = geometry.product;
    const int64_t rows =
        plan.task.patch.columns >= product.width.positions ? 1 : plan.task.patch.rows * plan.transform.rows;
    const int64_t sources =
        geometry.chunks * (geometry.is_depthwise() ? plan.task.n : plan.channel_run) * product.depth.points();
    return run_start_cycles * real(rows * plan.task.patch.planes) *
           real((product.source_is_planar ? sources / geometry.phases_per_panel : 0) +
                (product.result_is_planar ? plan.task.n * plan.transform.planes / geometry.phases_per_block()
                                          : 0));
}

// What comes from beyond L2: the source, and the weights unless they all stay there from task to task.
double fetch_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const Rates rates = rates_of(machine);
    const Plan &plan = geometry.plan;
    const double read = geometry.skips_padding() ? share_inside(geometry.product.depth, 1) : 1;
    const double packed_bytes = read * real(f32_bytes * geometry.packed_elements());
    const double weights = packed_bytes <= real(machine.l2_bytes) / 2
                               ? 0
                               : read * real(geometry.k * geometry.product.points()) * real(plan.task.n);
    const double weight_rate = packed_bytes <= shared_cache_bytes ? rates.shared_cache_bytes_per_cycle / 2
                                                                  : rates.memory_bytes_per_cycle;
    const Contraction &product = geometry.product;
    const double source = real(plan.task.patch.positions()) * real(geometry.chunks) *
                          real(geometry.is_depthwise() ? plan.task.n : plan.channel_run) *
                          real(plan.transform.positions()) *
                          real(lesser(product.height.taps, product.height.position_step) *
                               lesser(product.width.taps, product.width.position_step));
    // Each task along N fetches the source again. Within a task, neighbouring planes find it in the cache.
    const bool refetches = plan.task.n < product.n && !geometry.is_depthwise();
    const double source_rate = !refetches ? rates.shared_cache_bytes_per_cycle
                               : source_bytes(product) <= shared_cache_bytes
                                   ? rates.shared_cache_bytes_per_cycle / 2
                                   : rates.memory_bytes_per_cycle;
    return real(f32_bytes) * (weights / weight_rate + source / source_rate);
}

// No less arithmetic gets a large result into memory any sooner, and several rows at once go slower than one.
double writing_cycles(const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    const double bytes =
        real(f32_bytes * plan.task.patch.positions() * plan.transform.positions()) * real(plan.task.n);
    return bytes * real(geometry.tasks()) > 2 * shared_cache_bytes
               ? bytes / written_bytes_per_cycle *
                     (plan.transform.planes * plan.transform.rows > 1 ? several_rows_slowdown : 1)
               : 0;
}

// The second pass multiplies by every tap, and gathers a copy of its source for each.
double rim_cycles(const Contraction &product, const CpuMachine &machine) {
    const double rows = real(product.images * product.rim_positions * product.sets) *
                        real(product.depth.kernel * product.height.kernel * product.width.kernel);
    const double vectors = real(product.source_channels) * real(ceil_div(product.n, machine.f32_lanes()));
    return rows * (rim_tap_cycles + vectors / multiplies_per_cycle) / real(machine.cores);
}

// Pairs have their source read once more, before any task starts.
double scan_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const Rates rates = rates_of(machine);
    const double bytes = geometry.is_paired() ? source_bytes(geometry.product) : 0;
    return bytes / real(machine.cores) /
           (bytes <= shared_cache_bytes ? rates.shared_cache_bytes_per_cycle / 2
                                        : rates.memory_bytes_per_cycle);
}

double until_the_last_core(double task_cycles, int64_t tasks, const CpuMachine &machine) {
    // Cores never run in step, so with many small tasks the last one ends sooner.
    const double straggling = machine.cores > 1 ? 0.1 : 0;
    // An idle core's cache and share of the bandwidth go unused too.
    const double idling = std::sqrt(std::max(real(machine.cores) / real(tasks), 1.0));
    return (task_entry_cycles + task_cycles) * idling * (real(ceil_div(tasks, machine.cores)) + straggling);
}

}  // namespace

double estimated_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const Plan &plan = geometry.plan;
    const double tiles = real(geometry.m_tiles) * real(plan.task.n / plan.tile.n);
    const double multiplying = tiles * real(geometry.product.points()) * tile_cycles(geometry, machine);
    const double product = (geometry.is_winograd() ? winograd_cycles(geometry, machine, multiplying) : multiplying + staging_cycles(geometry) + fetch_cycles(geometry, machine)) + store_cycles(geometry) + short_run_cycles(geometry);
    const double task = (geometry.is_winograd() ? product : std::max(product, writing_cycles(geometry)) + product / 16) *
                        real(geometry.product.phases()) * real(plan.task.sets);
    return until_the_last_core(task, geometry.tasks(), machine) + rim_cycles(geometry.product, machine) +
           scan_cycles(geometry, machine);
}

double estimated_cycles(const GradientGeometry &geometry, const CpuMachine &machine) {
    const Rates rates = rates_of(machine);
    const Geometry &forward = geometry.forward;
    const Contraction &product = forward.product;
    const Plan &plan = geometry.plan;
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
    const double multiplying =
        tiles * (filled * multiply_cycles(plan, 0) +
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
    const double round = real(geometry.steps) * (multiplying + staging + fetching) +
                         sums * transformed_vector_cycles * (1 + passes);
    const double storing = share * scattered_element_cycles * (plan.task.parts > 1 ? 2 : 1);
    return until_the_last_core(
        (real(geometry.rounds) * round + storing) * (passes > 0 ? rates.winograd_margin : 1),
        geometry.tasks(), machine);
}

}  // namespace tilewright
