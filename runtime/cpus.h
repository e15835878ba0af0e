#ifndef TILEWRIGHT_CPUS_H
#define TILEWRIGHT_CPUS_H

#include <sched.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TW_MOST_THREADS = 256 };

/* The least quota of this process's cgroups and their ancestors, rounded up to whole CPUs. It reads the proc
 * and sys folders that lie in `root_folder`. */
int tw_quota_cpus(const char *root_folder);

/* The CPUs on which threads and processes that we start should run: those of the calling thread, and all of
 * OpenMP's places if it binds threads to them. The set is empty if the system does not tell. */
void tw_allowed_cpus(cpu_set_t *allowed);

/* How many CPUs this process may use, going by those that are allowed and by its cgroup's quota. */
int tw_usable_cpus(void);

/* TILEWRIGHT_NUM_THREADS if that is a positive number, else the usable CPUs. */
int tw_default_threads(void);

#ifdef __cplusplus
}
#endif

#endif
