// Where the numbers come from:
//
// - Each profile lists where it differs from the defaults in CostProfile.
// - The defaults for Winograd's weights and scratch were fitted to 2,500 timed plans of 69 layers on an Intel
//   Emerald Rapids. They are scaled by the machine's own cache sizes and L3 rate.
// - The other defaults were set by hand, for a core with AVX2. Those that are zero belong to terms that only
//   a fit can weigh.
#include "schedules/tiling/cost/profiles.h"

namespace tilewright {
namespace {

// This was fitted on AMD's Zen 3. Few of those layers' weights outgrew L3, so `far_byte_cycles` was set by
// hand, from 3-D layers of 384 and 512 channels. So was `window_miss_cycles`, from depthwise plans that
// differ only in their blocks.
constexpr BuiltInProfile avx2 = {"avx2",
                                 {
                                     .l2_contention_cycles = 0.1,
                                     .load_contention_cycles = 0.18,
                                     .masked_load_cycles = 0.17,
                                     .moving_mask_factor = 11,
                                     .widened_load_cycles = 0.34,
                                     .depthwise_l1_share = 1,
                                     .window_miss_cycles = 0.12,
                                     .crowded_load_cycles = 2.1,
                                     .tap_row_cycles = 1,
                                     .position_address_cycles = 2.9,
                                     .staged_vector_cycles = 2.9,
                                     .run_start_cycles = 12,
                                     .masked_store_cycles = 1.1,
                                     .shared_cache_bytes_per_cycle = 34,
                                     .memory_bytes_per_cycle = 8.1,
                                     .l1_spill_byte_cycles = 0.02,
                                     .l1_spill_span = 6.9,
                                     .revisited_byte_cycles = 0.03,
                                     .cut_pixel_cycles = 8,
                                     .task_entry_cycles = 860,
                                     .straggling_tasks = 0.04,
                                     .transform_term_cycles = 0.1,
                                     .sum_transform_share = 0.27,
                                     .result_traffic_factor = 2.1,
                                     .split_line_traffic_factor = 8.2,
                                     .guard_pixel_cycles = 11,
                                     .weight_traffic_factor = 0.28,
                                     .weight_line_cycles = 0.8,
                                     .far_byte_cycles = 0.17,
                                     .passing_weight_share = 0.28,
                                     .gradient_masking_factor = 2.9,
                                     .gradient_cut_row_cycles = 16,
                                     .gradient_memory_bytes_per_cycle = 20,
                                     .gradient_guard_cycles = 3.1,
                                 }};

// This was set by hand, and checked on Skylake, Ice Lake and Emerald Rapids. AVX-512 has mask registers, and
// fetches a whole cache line in one load.
constexpr BuiltInProfile intel_avx512 = {"intel-avx512",
                                         {
                                             .masked_load_cycles = 0.05,
                                             .shared_cache_bytes_per_cycle = 48,
                                             .refetched_bytes_per_cycle = 24,
                                             .memory_bytes_per_cycle = 8,
                                             .in_place_pass_cycles = 0,
                                             .gradient_memory_bytes_per_cycle = 16,
                                             .gradient_winograd_factor = 1.1,
                                         }};

// This borrows Intel's numbers, which were checked on Zen 4.
constexpr BuiltInProfile amd_avx512 = {"amd-avx512", intel_avx512.costs};

// This describes a Neoverse V2, and has never been compared with timings. That core multiplies as many floats
// in a cycle as one with AVX2, in vectors of half the width and with twice the ports. So the time for a
// vector is half of the default, and the time for a byte is the same. A load takes one or two of a cycle's
// six instructions. Without sdot, a pair of integers takes three, and only half of the ports multiply
// integers.
constexpr BuiltInProfile neon = {"neon",
                                 {
                                     .multiplies_per_cycle = 4,
                                     .multiply_latency_cycles = 4,
                                     .unfused_product_factor = 3,
                                     .l2_vector_cycles = 1.1,
                                     .load_contention_cycles = 0.1,
                                     .masked_load_cycles = 0.25,
                                     .stored_sum_cycles = 0.5,
                                     .lane_sum_cycles = 2,
                                     .staged_vector_cycles = 1,
                                     .transposed_vector_cycles = 3.5,
                                     .transformed_vector_cycles = 0.8,
                                     .in_place_pass_cycles = 1.25,
                                     .guard_vector_cycles = 0.5,
                                     .gradient_sum_cycles = 1,
                                     .gradient_guard_cycles = 5,
                                 }};

// This borrows the numbers for AVX2, and has never been compared with timings.
constexpr BuiltInProfile sse2 = {"sse2", avx2.costs};

// This was checked in Chromium, on AMD's Zen 2. WebAssembly has no masked load, so each lane is tested and
// loaded alone, and most loads need an instruction for their address. Its tiles are so small that a
// multiply's latency bounds them. The rest is borrowed.
constexpr BuiltInProfile webassembly = {
    "wasm", {.multiply_latency_cycles = 5, .load_contention_cycles = 0.3, .masked_load_cycles = 4}};

}  // namespace

const BuiltInProfile &built_in_profile(const CpuMachine &machine) {
    if (machine.vector_bytes == 64) {
        return machine.l3_bytes_per_cycle < near_l3_bytes_per_cycle ? intel_avx512 : amd_avx512;
    }
    if (machine.vector_bytes == 32) {
        return avx2;
    }
    return is_webassembly(machine) ? webassembly : is_neon(machine) ? neon : sse2;
}

}  // namespace tilewright
