/* The arithmetic of shapes that are given at run time. It is defined for any operands, so that a formula can
 * be worked out before it is known to make sense. */
#ifndef TILEWRIGHT_SIZES_H
#define TILEWRIGHT_SIZES_H

#include <stdint.h>

/* Results stick here, far past any limit, and low enough that two of them can be added. */
#define TW_HUGE ((int64_t)1 << 61)

static inline int64_t tw_lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t tw_greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}
static inline int64_t tw_add(int64_t a, int64_t b) {
    return tw_greater(tw_lesser(a + b, TW_HUGE), -TW_HUGE);
}
static inline int64_t tw_subtract(int64_t a, int64_t b) {
    return tw_add(a, -b);
}
static inline int64_t tw_divide(int64_t a, int64_t b) {
    return b > 0 ? a / b : 0;
}
static inline int64_t tw_remainder(int64_t a, int64_t b) {
    return b > 0 ? a % b : 0;
}
static inline int64_t tw_ceil_div(int64_t a, int64_t b) {
    return tw_divide(a, b) + (tw_remainder(a, b) > 0);
}
static inline int64_t tw_below(int64_t a, int64_t b) {
    return a < b;
}
static inline int64_t tw_equal(int64_t a, int64_t b) {
    return a == b;
}
static inline int64_t tw_choose(int64_t condition, int64_t a, int64_t b) {
    return condition != 0 ? a : b;
}

static inline int64_t tw_multiply(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? TW_HUGE
                                                  : tw_greater(tw_lesser(product, TW_HUGE), -TW_HUGE);
}

static inline int64_t tw_gcd(int64_t a, int64_t b) {
    return b > 0 ? tw_gcd(b, a % b) : a;
}

/* The x in [0, modulus) with value * x = 1 (mod modulus), for coprime arguments of at most 2^30. */
static inline int64_t tw_inverse(int64_t value, int64_t modulus) {
    const int64_t rest = tw_remainder(value, modulus);
    return rest <= 1 ? rest : modulus - (modulus * tw_inverse(modulus, rest) - 1) / rest;
}

#endif
