#include "schedules/tiling/cost.h"

#include <algorithm>

#include "problem/integers.h"

namespace tilewright {
namespace {

// Round figures for a current core, checked on an AMD Zen 3 with `scripts/dev.py bench`.
constexpr double multiplies_per_cycle = 2;
constexpr double loads_per_cycle = 2;
constexpr double multiply_latency_cycles = 4.5;
constexpr double load_contention_cycles = 0.04;  // Per load, even where loads are not the limit.
constexpr double tile_entry_cycles = 16;
constexpr double tap_row_cycles = 2;
constexpr double position_address_cycles = 4;  // Where a tile may cross rows, each position divides.
constexpr double staged_vector_cycles = 1.5;
constexpr double staged_pixel_cycles = 3;
constexpr double scattered_element_cycles = 1.2;
constexpr double shared_cache_bytes_per_cycle = 24;  // Of the part that multiplying does not hide.
constexpr double task_entry_cycles = 600;

double real(int64_t count) {
    return static_cast<double>(count);
}

// One element of K, for one tile.
double multiply_cycles(const Plan::Tile &tile, Algorithm algorithm) {
    const double vectors = real(tile.n / tile.lanes);
    const double multiplies = real(tile.m) * vectors;
    const double loads = vectors + (algorithm == Algorithm::depthwise ? multiplies : real(tile.m));
    return std::max({multiplies / multiplies_per_cycle, loads / loads_per_cycle, multiply_latency_cycles}) +
           loads * load_contention_cycles;
}

// The rest count cycles for one phase of one set of one task.

double tile_cycles(const Geometry &geometry) {
    const Plan::Tile &tile = geometry.plan.tile;
    const double addressing = geometry.tiles_stay_in_rows() ? 0 : position_address_cycles * real(tile.m);
    const double rows =
        tile.unroll_rows ? 0 : real(geometry.slices / (tile.unroll_columns ? geometry.row_taps() : 1));
    return real(geometry.k) * multiply_cycles(tile, geometry.plan.algorithm) +
           rows * (tap_row_cycles + addressing / 8) +
           real(geometry.k_steps) * (tile_entry_cycles + addressing + real(tile.m * tile.n / tile.lanes));
}

double staging_cycles(const Problem &problem, const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    if (plan.panel.source_k == 0) {
        return 0;
    }
    const int64_t pixel = geometry.is_depthwise() ? plan.task.n : plan.channel_run;
    const double pixel_cycles = problem.layout == Layout::channels_first
                                    ? scattered_element_cycles * real(pixel)
                                    : staged_vector_cycles * real(ceil_div(pixel, plan.tile.lanes));
    return real(geometry.columns.extent) * real(geometry.staged_rows()) * real(geometry.chunks) *
           (staged_pixel_cycles + pixel_cycles);
}

double store_cycles(const Problem &problem, const Geometry &geometry) {
    const Plan &plan = geometry.plan;
    const bool scattered = geometry.is_depthwise() && geometry.product.sets > 1;
    const bool planar = problem.layout == Layout::channels_first;
    const double share = scattered || (planar && !geometry.tiles_stay_in_rows()) ? 1 : planar ? 0.5 : 0;
    return share * scattered_element_cycles * real(plan.task.patch.positions()) * real(plan.task.n);
}

// What comes from beyond L2: the source, and the weights unless they all stay there from task to task.
double fetch_cycles(const Geometry &geometry, const CpuMachine &machine) {
    const Plan &plan = geometry.plan;
    const bool weights_stay = 4 * real(geometry.packed_elements()) <= real(machine.l2_bytes) / 2;
    const double weights = weights_stay ? 0 : real(geometry.k) * real(plan.task.n);
    const double source = real(plan.task.patch.positions()) * real(geometry.chunks) *
                          real(geometry.is_depthwise() ? plan.task.n : plan.channel_run);
    return 4 * (weights + source) / shared_cache_bytes_per_cycle;
}

}  // namespace

double estimated_cycles(const Problem &problem, const Geometry &geometry, const CpuMachine &machine) {
    const Plan &plan = geometry.plan;
    const double tiles = real(geometry.m_tiles) * real(plan.task.n / plan.tile.n);
    const double product = tiles * tile_cycles(geometry) + staging_cycles(problem, geometry) +
                           store_cycles(problem, geometry) + fetch_cycles(geometry, machine);
    const double task = task_entry_cycles + product * real(geometry.product.phases()) * real(plan.task.sets);
    // Cores never run in step, so with many small tasks the last one ends sooner.
    const double straggling = machine.cores > 1 ? 0.1 : 0;
    return task * (real(ceil_div(geometry.tasks(), machine.cores)) + straggling);
}

}  // namespace tilewright
