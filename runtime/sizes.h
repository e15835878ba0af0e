/* The arithmetic of shapes that are given at run time. It is defined for any operands, so that a formula can
 * be worked out before it is known to make sense. */
#ifndef TILEWRIGHT_SIZES_H
#define TILEWRIGHT_SIZES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* Gives zero for more bytes than one object can have, which with 32 bits is soon reached. */
static inline size_t tw_addressable(int64_t bytes) {
    return (uint64_t)bytes <= PTRDIFF_MAX ? (size_t)bytes : 0;
}

static inline int64_t tw_gcd(int64_t a, int64_t b) {
    return b > 0 ? tw_gcd(b, a % b) : a;
}

/* The x in [0, modulus) with value * x = 1 (mod modulus), for coprime arguments of at most 2^30. */
static inline int64_t tw_inverse(int64_t value, int64_t modulus) {
    const int64_t rest = tw_remainder(value, modulus);
    return rest <= 1 ? rest : modulus - (modulus * tw_inverse(modulus, rest) - 1) / rest;
}

/* A model may work a size out in floating point. Every result passes through memory, so that no compiler
 * fuses two roundings into one. */
static inline double tw_real_constant(int64_t high, int64_t low) {
    const uint64_t bits = (uint64_t)high << 32 | (uint64_t)low;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}
static inline double tw_real_of(int64_t a) {
    return (double)a;
}
static inline double tw_real_add(double a, double b) {
    const volatile double sum = a + b;
    return sum;
}
static inline double tw_real_multiply(double a, double b) {
    const volatile double product = a * b;
    return product;
}
static inline double tw_real_divide(double a, double b) {
    const volatile double quotient = a / b;
    return quotient;
}
static inline double tw_real_greater(double a, double b) {
    return a > b || __builtin_isnan(a) ? a : b;
}
static inline double tw_real_to_f32(double a) {
    const volatile float single = (float)a;
    return single;
}

/* It is TW_HUGE for NaN, and for any number that is too large, of either sign. */
static inline int64_t tw_floor(double a) {
    return __builtin_fabs(a) < (double)TW_HUGE ? (int64_t)a - ((double)(int64_t)a > a) : TW_HUGE;
}

#endif
