// The steps of the tiling method, shared by the planners. The method is that of Huawei's CANN: take the base
// block with the best arithmetic per byte, fit it to the problem, step K as far as the next level holds,
// shrink until legal, then split among cores with the least tail.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "problem/size.h"

namespace tilewright {

struct Sides {
    int64_t m = 1;
    int64_t n = 1;
};

constexpr bool one_divides_other(int64_t a, int64_t b) {
    return a % b == 0 || b % a == 0;
}

// The most rows of `row_length` that a range of `length` touches, when it starts at a multiple of its length.
inline Size rows_spanned(Size length, Size row_length) {
    return choose((length % row_length) * (row_length % length), length / row_length + 2,
                  ceil_div(length, row_length));
}

// The largest multiple of `unit` whose product with `other` is within `capacity`; at least one unit.
inline Size side_within(Size capacity, Size other, Size unit) {
    return greater(capacity / other / unit, 1) * unit;
}

// The size of each of `parts` near-equal parts of `extent`, in whole units.
inline Size share_of(Size extent, Size parts, Size unit = 1) {
    return round_up(ceil_div(extent, parts), unit);
}

// The size that cuts `extent` into as few parts as `limit` allows, with the least tail.
inline Size even_size(Size extent, Size limit, Size unit = 1) {
    return share_of(extent, ceil_div(extent, side_within(limit, 1, unit)), unit);
}

// Walks down from `start` in steps of `unit`, to the first value that is accepted; else gives `unit`.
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

// In increasing order.
inline std::vector<int64_t> divisors(int64_t value) {
    std::vector<int64_t> all;
    for (int64_t divisor = 1; divisor * divisor <= value; ++divisor) {
        if (value % divisor == 0) {
            all.insert(all.end(), {divisor, value / divisor});
        }
    }
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
}

}  // namespace tilewright
