// Arithmetic for cutting an extent into parts, which the geometry and every planner share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "problem/size.h"

namespace tilewright {

constexpr bool one_divides_other(int64_t a, int64_t b) {
    return a % b == 0 || b % a == 0;
}

// The most rows of `row_length` that a range of `length` touches, when it starts at a multiple of its length.
inline Size rows_spanned(Size length, Size row_length) {
    return choose((length % row_length) * (row_length % length), length / row_length + 2,
                  ceil_div(length, row_length));
}

// The largest multiple of `unit` whose product with `other` is within `capacity`. It is at least one unit.
inline Size side_within(Size capacity, Size other, Size unit) {
    return greater(capacity / other / unit, 1) * unit;
}

// The size of each of `parts` near-equal parts of `extent`, in whole units.
inline Size share_of(Size extent, Size parts, Size unit = 1) {
    return round_up(ceil_div(extent, parts), unit);
}

// The size that cuts `extent` into as few parts as `limit` allows, and leaves the last part as full as it
// can.
inline Size even_size(Size extent, Size limit, Size unit = 1) {
    return share_of(extent, ceil_div(extent, side_within(limit, 1, unit)), unit);
}

// The widest vector, of a power of two and at most `lanes` lanes, that surely fits in `extent`.
inline int64_t widest_vector(Size extent, int64_t lanes) {
    const int64_t most = std::clamp<int64_t>(extent.least(), 1, lanes);
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
}

// Returns the divisors in increasing order.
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
