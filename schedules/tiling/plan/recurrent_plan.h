// How a recurrent op is cut up. A task takes a few sequences through all their time steps, in one direction.
// In each time step it finishes one vector of units after another.
#pragma once

#include "problem/ops/recurrent.h"

namespace tilewright {

struct RecurrentPlan {
    template <typename Kind>
    static constexpr bool serves = std::same_as<Kind, Recurrent>;
    static constexpr std::string_view word = "recur";

    int64_t lanes = 1;  // Of a vector of units.

    // A tile is the dot products that are summed in registers at once: those of the gates of some units, for
    // each of the task's sequences. Each has `k_lanes` partial sums.
    struct Tile {
        int64_t units = 1, sequences = 1, k_lanes = 1;

        bool operator==(const Tile &) const = default;
    } tile;

    bool operator==(const RecurrentPlan &) const = default;
};

Size task_count(const Recurrent &problem, const RecurrentPlan &plan);

}  // namespace tilewright
