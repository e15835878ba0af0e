#ifndef TILEWRIGHT_CPUS_H
#define TILEWRIGHT_CPUS_H

#include "runtime/os.h"

#ifdef __cplusplus
extern "C" {
#endif

/* TILEWRIGHT_NUM_THREADS if that is a positive number, else the usable CPUs. */
int tw_default_threads(void);

#ifdef __cplusplus
}
#endif

#endif
