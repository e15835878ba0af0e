#include "runtime/isa.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <strings.h>

#ifdef __x86_64__
#include <cpuid.h>

typedef struct cpuid_leaf {
    unsigned a, b, c, d;
} cpuid_leaf;

static cpuid_leaf read_subleaf(unsigned number, unsigned subleaf) {
    cpuid_leaf leaf = {0};
    __get_cpuid_count(number, subleaf, &leaf.a, &leaf.b, &leaf.c, &leaf.d);
    return leaf;
}

static cpuid_leaf read_leaf(unsigned number) {
    return read_subleaf(number, 0);
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The <cpuid.h> of GCC 9 does not name this bit. */
enum { AVX512_BF16 = 1 << 5 };

/* Only AMD has SSE4a. That leaves out Intel's cores, whose bf16 dot products are slower than FMA. */
static bool has_zen4_extensions(void) {
    return has_all(read_subleaf(7, 1).a, AVX512_BF16) && has_all(read_leaf(0x80000001).c, bit_SSE4a) &&
           has_all(read_leaf(7).b, bit_AVX512IFMA) &&
           has_all(read_leaf(7).c, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                                       bit_AVX512VPOPCNTDQ | bit_GFNI);
}

/* LLVM takes AVX2 for a Haswell and AVX-512 for a Skylake, so each needs that CPU's other instructions too.
 * And the system must save the wider registers. */
int tw_cpu_level(void) {
    enum { YMM_STATE = 0x6, ZMM_STATE = 0xe6 };
    if (!has_all(read_leaf(1).c,
                 bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_POPCNT | bit_SSE4_2)) {
        return TW_BASELINE;
    }
    unsigned saved = 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    const unsigned extended = read_leaf(7).b;
    if (!has_all(saved, YMM_STATE) || !has_all(extended, bit_AVX2 | bit_BMI | bit_BMI2) ||
        !has_all(read_leaf(0x80000001).c, bit_LZCNT)) {
        return TW_BASELINE;
    }
    if (!has_all(saved, ZMM_STATE) ||
        !has_all(extended, bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ)) {
        return TW_AVX2;
    }
    return has_zen4_extensions() ? TW_ZEN4 : TW_AVX512;
}
#else
int tw_cpu_level(void) {
    return TW_BASELINE;
}
#endif

int tw_usable_level(void) {
    static _Atomic int known = -1;
    if (known < 0) {
        const char *setting = getenv("TILEWRIGHT_MAX_ISA");
        const int cap = setting == NULL                        ? TW_ZEN4
                        : strcasecmp(setting, "baseline") == 0 ? TW_BASELINE
                        : strcasecmp(setting, "avx2") == 0     ? TW_AVX2
                        : strcasecmp(setting, "avx512") == 0   ? TW_AVX512
                                                               : TW_ZEN4;
        const int level = tw_cpu_level();
        known = level < cap ? level : cap;
    }
    return known;
}
