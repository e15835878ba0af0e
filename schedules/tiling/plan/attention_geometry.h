// The sizes that follow from an attention problem and its plan.
#pragma once

#include "schedules/tiling/plan/attention_plan.h"

namespace tilewright {

struct AttentionGeometry {
    AttentionPlan plan;
    Size matrices, queries, keys, key_channels, value_channels;

    Size task_tiles, tasks_per_matrix;
    Size block_tiles, blocks;  // A block is a whole number of a tile's keys.

    // The values get one more channel, of ones, whose weighted sum is the softmax's denominator.
    Size channel_tiles;

    AttentionGeometry(const Attention &problem, const AttentionPlan &plan);

    Size tasks() const { return matrices * tasks_per_matrix; }
    Size block_keys() const { return block_tiles * plan.tile.keys; }
    Size summed_channels() const { return channel_tiles * plan.tile.channels; }

    Size weight_bytes() const { return block_keys() * plan.tile.queries * f32_bytes; }
    Size scratch_bytes() const;  // Of one task.
};

// Each block's sums are rescaled once, and the error bound counts on there being few blocks.
inline constexpr int64_t least_block_keys = 32;

// Refuses a plan that does not fit the problem.
void check_plan(const Attention &problem, const AttentionPlan &plan);

}  // namespace tilewright
