// How attention is cut up. The lanes of every vector hold queries.
#pragma once

#include "problem/ops/attention.h"

namespace tilewright {

struct AttentionPlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Attention>;
    static constexpr std::string_view word = "online_softmax";

    // The registers hold `queries` by `keys` scores, and later `queries` by `channels` sums of values.
    struct Tile {
        int64_t lanes = 1;
        int64_t queries = 1;
        int64_t keys = 1;
        int64_t channels = 1;

        bool operator==(const Tile &) const = default;
    } tile;

    // These are the most that there can be. The geometry evens them out.
    int64_t block_keys = 1;  // They are staged together, and share one maximum.
    int64_t task_tiles = 1;  // They go through each block of keys in turn.

    bool operator==(const AttentionPlan &) const = default;
};

}  // namespace tilewright
