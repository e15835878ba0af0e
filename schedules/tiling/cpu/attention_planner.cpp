#include "schedules/tiling/cpu/attention_planner.h"

#include <bit>

#include "problem/dynamic.h"
#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/attention_geometry.h"

namespace tilewright {
namespace {

// Of the heights that still keep the multipliers busy, this takes the tallest, unless another pads `extent`
// much less.
int64_t tile_height(Size extent, int64_t most) {
    if (!extent.is_known()) {
        return most;
    }
    int64_t best = std::min<int64_t>(most, extent);
    for (int64_t height = best - 1; 4 * height >= 3 * most; --height) {
        best = 32 * round_up(extent, height) < 31 * round_up(extent, best) ? height : best;
    }
    return best;
}

// Each step of a product loads a tile's queries, and broadcasts one number for each of its rows.
AttentionPlan::Tile attention_tile(const AttentionGeometry &sizes, const CpuMachine &machine) {
    constexpr int64_t tallest = 12;
    const int64_t lanes = machine.f32_lanes();
    int64_t vectors = machine.vector_registers >= 32 && lanes <= 4 ? 4 : 2;
    while (vectors > 1 && surely(at_most(sizes.queries, vectors / 2 * lanes))) {
        vectors /= 2;
    }
    const int64_t most = std::clamp<int64_t>((machine.vector_registers - vectors - 1) / vectors, 1, tallest);
    const int64_t most_keys =
        is_neon(machine) ? std::min(most, rows_by_element(vectors, false, machine)) : most;
    return {lanes, vectors * lanes, tile_height(sizes.keys, most_keys),
            tile_height(sizes.value_channels + 1, most)};
}

// Longer blocks are merged less often. A tile reads a block's weights once for each few channels, so those
// stay in L1, and the keys and values stream from L2.
int64_t keys_in_block(const AttentionGeometry &sizes, const AttentionPlan::Tile &tile,
                      const CpuMachine &machine) {
    constexpr int64_t most_keys = 192;
    const int64_t bytes_per_key = (sizes.key_channels + sizes.value_channels) * f32_bytes;
    const int64_t fitting =
        std::min(machine.l1_bytes / 2 / (tile.queries * f32_bytes), machine.l2_bytes / 4 / bytes_per_key);
    return round_up(std::clamp(fitting, least_block_keys, most_keys), tile.keys);
}

// Each task stages all the keys and values, so it should have many queries. But the threads need enough tasks
// to finish together, and a causal task computes scores that only its last queries see.
int64_t tiles_in_task(const AttentionGeometry &sizes, const AttentionPlan::Tile &tile, bool is_causal,
                      const CpuMachine &machine) {
    constexpr int64_t tasks_per_core = 6;
    constexpr int64_t least_queries = 64;
    const int64_t bytes_per_query = (sizes.key_channels + sizes.value_channels) * f32_bytes;
    const int64_t most_queries = is_causal ? 128 : 512;
    const int64_t shared_out = sizes.matrices * sizes.queries / (tasks_per_core * machine.cores);
    const int64_t queries = std::min({most_queries, shared_out, machine.l2_bytes / 3 / bytes_per_query});
    return ceil_div(std::max(queries, least_queries), tile.queries);
}

}  // namespace

AttentionPlan cpu_plan(const Attention &problem, const CpuMachine &machine) {
    const AttentionPlan::Tile tile = attention_tile({problem, {}}, machine);
    const AttentionGeometry sizes(typical(problem), {});
    return {tile, keys_in_block(sizes, tile, machine),
            tiles_in_task(sizes, tile, problem.is_causal, machine)};
}

}  // namespace tilewright
