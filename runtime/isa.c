#include "runtime/isa.h"

#include <stdatomic.h>

#include "runtime/os.h"

#if defined(__x86_64__) || defined(_M_X64)
typedef struct cpuid_leaf {
    unsigned a, b, c, d;
} cpuid_leaf;

#ifdef __x86_64__
#include <cpuid.h>

static cpuid_leaf read_subleaf(unsigned number, unsigned subleaf) {
    cpuid_leaf leaf = {0};
    __get_cpuid_count(number, subleaf, &leaf.a, &leaf.b, &leaf.c, &leaf.d);
    return leaf;
}

static unsigned saved_registers(void) {
    unsigned saved = 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return saved;
}
#else
#include <intrin.h>

/* Leaf 7 is read only where there is FMA, and every CPU with that has the leaf. */
static cpuid_leaf read_subleaf(unsigned number, unsigned subleaf) {
    int words[4];
    __cpuidex(words, (int)number, (int)subleaf);
    return (cpuid_leaf){words[0], words[1], words[2], words[3]};
}

static unsigned saved_registers(void) {
    return (unsigned)_xgetbv(0);
}
#endif

static cpuid_leaf read_leaf(unsigned number) {
    return read_subleaf(number, 0);
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* Each enum has the bits of one register of one leaf. Compilers' headers name only some, or none. */
enum {
    FMA = 1 << 12,
    SSE4_2 = 1 << 20,
    MOVBE = 1 << 22,
    POPCNT = 1 << 23,
    OSXSAVE = 1 << 27,
    AVX = 1 << 28,
    F16C = 1 << 29
};
enum {
    BMI = 1 << 3,
    AVX2 = 1 << 5,
    BMI2 = 1 << 8,
    AVX512F = 1 << 16,
    AVX512DQ = 1 << 17,
    AVX512IFMA = 1 << 21,
    AVX512CD = 1 << 28,
    AVX512BW = 1 << 30,
    AVX512VL = INT32_MIN
};
enum {
    AVX512VBMI = 1 << 1,
    AVX512VBMI2 = 1 << 6,
    GFNI = 1 << 8,
    AVX512VNNI = 1 << 11,
    AVX512BITALG = 1 << 12,
    AVX512VPOPCNTDQ = 1 << 14
};
enum { AVX512_FP16 = 1 << 23 };
enum { AVX_VNNI = 1 << 4, AVX512_BF16 = 1 << 5 };
enum { LZCNT = 1 << 5, SSE4A = 1 << 6 };

/* Halide has dot products only for two CPUs, and LLVM may then use any of that one's instructions. */
static int avx512_level(void) {
    if (!has_all(read_subleaf(7, 1).a, AVX512_BF16) || !has_all(read_leaf(7).b, AVX512IFMA) ||
        !has_all(read_leaf(7).c,
                 AVX512VBMI | AVX512VBMI2 | AVX512VNNI | AVX512BITALG | AVX512VPOPCNTDQ | GFNI)) {
        return TW_AVX512;
    }
    if (has_all(read_leaf(0x80000001).c, SSE4A)) {
        return TW_ZEN4;
    }
    return has_all(read_subleaf(7, 1).a, AVX_VNNI) && has_all(read_leaf(7).d, AVX512_FP16)
               ? TW_SAPPHIRE_RAPIDS
               : TW_AVX512;
}

/* LLVM takes AVX2 for a Haswell and AVX-512 for a Skylake, so each needs that CPU's other instructions too.
 * And the system must save the wider registers. */
int tw_cpu_level(void) {
    enum { YMM_STATE = 0x6, ZMM_STATE = 0xe6 };
    if (!has_all(read_leaf(1).c, OSXSAVE | AVX | FMA | F16C | MOVBE | POPCNT | SSE4_2)) {
        return TW_BASELINE;
    }
    const unsigned saved = saved_registers();
    const unsigned extended = read_leaf(7).b;
    if (!has_all(saved, YMM_STATE) || !has_all(extended, AVX2 | BMI | BMI2) ||
        !has_all(read_leaf(0x80000001).c, LZCNT)) {
        return TW_BASELINE;
    }
    if (!has_all(saved, ZMM_STATE) ||
        !has_all(extended, AVX512F | AVX512CD | AVX512VL | AVX512BW | AVX512DQ)) {
        return TW_AVX2;
    }
    return avx512_level();
}
#elif defined(__aarch64__) && defined(__APPLE__)
int tw_cpu_level(void) {
    return TW_ARM_DOT;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

int tw_cpu_level(void) {
    enum { ASIMDDP = 1 << 20 };
    return (getauxval(AT_HWCAP) & ASIMDDP) != 0 ? TW_ARM_DOT : TW_BASELINE;
}
#else
int tw_cpu_level(void) {
    return TW_BASELINE;
}
#endif

/* The word is in lower case, and the text may be in either. */
static bool spells(const char *text, const char *word) {
    while (*word != 0 && *word == (*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text)) {
        ++word, ++text;
    }
    return *word == 0 && *text == 0;
}

int tw_usable_level(void) {
    static _Atomic int known = -1;
    if (known < 0) {
        const char *setting = tw_setting("TILEWRIGHT_MAX_ISA");
        const int cap = setting == NULL               ? ~0
                        : spells(setting, "baseline") ? TW_BASELINE
                        : spells(setting, "avx2")     ? TW_AVX2
                        : spells(setting, "avx512")   ? TW_AVX512
                                                      : ~0;
        known = tw_cpu_level() & cap;
    }
    return known;
}
