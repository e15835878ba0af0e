// Integer arithmetic for sizes. Divisors are positive.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace tilewright {

constexpr int64_t floor_div(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

constexpr int64_t round_down(int64_t value, int64_t multiple) {
    return floor_div(value, multiple) * multiple;
}

// A product that overflows gives the largest int64_t, so that such a size still fails its limit. No factor
// may be negative.
constexpr int64_t saturating_product(std::span<const int64_t> factors) {
    int64_t product = 1;
    for (const int64_t factor : factors) {
        if (__builtin_mul_overflow(product, factor, &product)) {
            product = std::numeric_limits<int64_t>::max();
        }
    }
    return product;
}

constexpr int64_t saturating_product(std::initializer_list<int64_t> factors) {
    return saturating_product(std::span(factors.begin(), factors.size()));
}

}  // namespace tilewright
