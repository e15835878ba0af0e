/* Stands in for the extensions of GCC and Clang that the runtime uses, when MSVC builds a project. */
#ifndef TILEWRIGHT_MSVC_H
#define TILEWRIGHT_MSVC_H
#if defined(_MSC_VER) && !defined(__clang__)

#include <intrin.h>
#include <math.h>
#include <stdint.h>

/* Without its destructors, a DLL that is unloaded keeps its scratch. The other attributes are only hints. */
#define __attribute__(attributes)
#define __builtin_isnan isnan
#define __builtin_fabs fabs

static inline int __builtin_mul_overflow(int64_t a, int64_t b, int64_t *product) {
    int64_t high = 0;
    *product = _mul128(a, b, &high);
    return high != *product >> 63;
}

#endif
#endif
