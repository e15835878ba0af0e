/* Which variant of a kernel this CPU can run. */
#ifndef TILEWRIGHT_ISA_H
#define TILEWRIGHT_ISA_H

#ifdef __cplusplus
extern "C" {
#endif

/* Each level has all the instructions of the one before it. An aarch64 CPU is at the baseline, which there
 * includes NEON, and so is WebAssembly. */
enum { TW_BASELINE, TW_AVX2, TW_AVX512, TW_ZEN4 };

int tw_cpu_level(void);

/* Gives the CPU's level, capped by TILEWRIGHT_MAX_ISA. It is worked out once. */
int tw_usable_level(void);

#ifdef __cplusplus
}
#endif

#endif
