#include "schedules/tiling/plan/attention_geometry.h"

#include <bit>

#include "problem/dynamic.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {

AttentionGeometry::AttentionGeometry(const Attention &problem, const AttentionPlan &plan) : plan(plan) {
    const Sizes scores = problem.score_sizes();
    matrices = product_of({scores.begin(), scores.end() - 2});
    queries = scores[scores.size() - 2];
    keys = scores.back();
    key_channels = SizeOf(problem)(problem.input.back());
    value_channels = problem.output_sizes().back();

    // This is the least length that cuts `whole` into as few pieces as `most` does.
    const auto evened = [](Size whole, int64_t most) {
        return greater(lesser(ceil_div(whole, greater(ceil_div(whole, most), 1)), most), 1);
    };
    const Size query_tiles = ceil_div(queries, plan.tile.queries);
    task_tiles = evened(query_tiles, plan.task_tiles);
    tasks_per_matrix = greater(ceil_div(query_tiles, task_tiles), 1);
    block_tiles = evened(ceil_div(keys, plan.tile.keys), plan.block_keys / plan.tile.keys);
    blocks = greater(ceil_div(keys, block_keys()), 1);
    channel_tiles = ceil_div(value_channels + 1, plan.tile.channels);
}

Size AttentionGeometry::scratch_bytes() const {
    const Size channels = key_channels + summed_channels();
    return ((task_tiles * channels + 2 * block_keys() + summed_channels()) * plan.tile.queries +
            block_keys() * channels) *
           f32_bytes;
}

void check_plan(const Attention &problem, const AttentionPlan &plan) {
    constexpr int64_t most_tile_vectors = 64;
    constexpr int64_t most_scratch_bytes = int64_t{1} << 30;
    const AttentionPlan::Tile &tile = plan.tile;
    require_between("tile.lanes", tile.lanes, 2, 16);
    require_between("tile.queries", tile.queries, tile.lanes, 8 * tile.lanes);
    if (!std::has_single_bit(static_cast<uint64_t>(tile.queries)) || tile.queries % tile.lanes != 0) {
        refuse("tile.queries={}: must be a power of two, and a multiple of tile.lanes", tile.queries);
    }
    require_between("tile.keys", tile.keys, 1, most_tile_vectors * tile.lanes / tile.queries);
    require_between("tile.channels", tile.channels, 1, most_tile_vectors * tile.lanes / tile.queries);
    require_between("block.keys", plan.block_keys, least_block_keys, 4096);
    if (plan.block_keys % tile.keys != 0) {
        refuse("block.keys={}: must be a multiple of tile.keys={}", plan.block_keys, tile.keys);
    }
    require_between("task.tiles", plan.task_tiles, 1, 1024);
    require_between("the bytes of scratch", AttentionGeometry(typical(problem), plan).scratch_bytes(), 1,
                    most_scratch_bytes);
}

}  // namespace tilewright
