/* Which variant of a kernel this CPU can run. */
#ifndef TILEWRIGHT_ISA_H
#define TILEWRIGHT_ISA_H

#ifdef __cplusplus
extern "C" {
#endif

/* A level has all the bits of each level whose instructions it has. On aarch64 the baseline includes NEON,
 * and WebAssembly has no other level. */
enum {
    TW_BASELINE = 0,
    TW_AVX2 = 1,
    TW_AVX512 = TW_AVX2 | 2,
    TW_ZEN4 = TW_AVX512 | 4,
    TW_SAPPHIRE_RAPIDS = TW_AVX512 | 8,
    TW_ARM_DOT = 16
};

static inline int tw_level_includes(int level, int other) {
    return (level & other) == other;
}

int tw_cpu_level(void);

/* Gives the CPU's level, capped by TILEWRIGHT_MAX_ISA. It is worked out once. */
int tw_usable_level(void);

#ifdef __cplusplus
}
#endif

#endif
