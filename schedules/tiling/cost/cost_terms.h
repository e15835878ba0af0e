// What the estimates of cost.h share.
#pragma once

#include "schedules/tiling/plan/geometry.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

// Round figures for a current core, checked on AMD's Zen 3 and 4 and on Intel's Skylake, Ice Lake and
// Emerald Rapids with `scripts/dev.py bench`.
inline constexpr double multiplies_per_cycle = 2;
inline constexpr double l2_vector_cycles = 2.2;
inline constexpr double multiply_latency_cycles = 4.5;
inline constexpr double dot_latency_cycles = 6.5;
inline constexpr double load_contention_cycles = 0.04;  // Per load, even where loads are not the limit.
inline constexpr double tile_entry_cycles = 16;
inline constexpr double lane_sum_cycles = 4;
inline constexpr double tap_row_cycles = 2;
inline constexpr double position_address_cycles = 4;  // Where a tile may cross rows, each position divides.
inline constexpr double staged_vector_cycles = 2;
inline constexpr double staged_pixel_cycles = 3;
inline constexpr double scattered_element_cycles = 1.2;
inline constexpr double transposed_vector_cycles = 7;
inline constexpr double shared_cache_bytes = 6 << 20;     // The share of it that one kernel can count on.
inline constexpr double transformed_vector_cycles = 1.6;  // For each point, in each pass.
inline constexpr double run_start_cycles = 25;
inline constexpr double memory_latency_cycles = 250;
inline constexpr double border_tap_cycles = 25;
inline constexpr double written_bytes_per_cycle = 1.6;
inline constexpr int64_t most_counted_taps = 16;
inline constexpr int64_t l1_ways = 8;
inline constexpr int64_t page_bytes = 4096;
inline constexpr double task_entry_cycles = 600;

// The figures that differ with AVX-512, which has mask registers and fetches a whole line in one load.
struct Rates {
    double masked_load_cycles;
    double shared_cache_bytes_per_cycle;  // Of the part that multiplying does not hide.
    double memory_bytes_per_cycle;
    double winograd_margin;       // Of a weight gradient: it rounds more, and its estimate is the less sure.
    double in_place_pass_cycles;  // More for each vector of a transform that reads the tensor itself.
};

constexpr Rates rates_of(const CpuMachine &machine) {
    return machine.vector_bytes == 64 ? Rates{0.05, 48, 8, 1.1, 0} : Rates{0.45, 24, 4, 1, 2.5};
}

inline double real(int64_t count) {
    return static_cast<double>(count);
}

inline double transform_passes(const ConvolutionPlan &plan) {
    return (plan.transform.planes > 1) + (plan.transform.rows > 1) + (plan.transform.columns > 1);
}

// One step of a tile's sum, with so many of its loads coming from L2.
double multiply_cycles(const ConvolutionPlan &plan, int64_t streamed_vectors, const CpuMachine &machine);

// To bring so many rows of a planar source's view into pixel order, at so many pixels in each.
double deplaning_cycles(const Geometry &geometry, double rows, double pixels);

// Of an axis with one phase: the share of its taps that meet the source, when so many positions are tested as
// one.
double share_inside(const ProductAxis &axis, int64_t together);

// The others meet only padding.
double share_of_weights_read(const Geometry &geometry);

// Of one phase of one set of one task, as is the next.
double result_bytes(const ConvolutionPlan &plan);

// The transforms, and the traffic that `multiplying` cycles do not hide, with those cycles.
double winograd_cycles(const Geometry &geometry, const CpuMachine &machine, double multiplying);

double until_the_last_core(double task_cycles, int64_t tasks, const CpuMachine &machine);

}  // namespace tilewright
