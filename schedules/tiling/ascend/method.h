// The parts of a method that the chip's planners share with the CPU's direct planner. It is that of Huawei's
// CANN: take the base block with the most arithmetic per byte, fit it to the problem, make a stretch of K as
// long as the next level of memory holds, shrink the block until it is legal, and then split the work so that
// the cores finish together.
#pragma once

#include <algorithm>
#include <cstdint>

#include "schedules/tiling/plan/cutting.h"

namespace tilewright {

struct Sides {
    int64_t m = 1;
    int64_t n = 1;
};

// Walks down from `start` in steps of `unit`, and returns the first value that is accepted, or else `unit`.
template <typename Accepts>
int64_t step_down(int64_t start, int64_t unit, Accepts accepts) {
    for (int64_t value = start; value > unit; value -= unit) {
        if (accepts(value)) {
            return value;
        }
    }
    return unit;
}

// Takes a unit off the larger side until the block is legal, or both sides are down to `least`.
template <typename IsLegal>
Sides shrink_until_legal(Sides block, Sides least, Sides unit, IsLegal is_legal) {
    while (block.m > least.m || block.n > least.n) {
        if (block.m > least.m && (block.m > block.n || block.n <= least.n)) {
            block.m = std::max(block.m - unit.m, std::min(unit.m, least.m));
        } else {
            block.n = std::max(block.n - unit.n, std::min(unit.n, least.n));
        }
        if (is_legal(block)) {
            break;
        }
    }
    return block;
}

}  // namespace tilewright
