/* The two things that limit a process's CPUs on Linux, and on Android. */
#ifndef TILEWRIGHT_OS_LINUX_H
#define TILEWRIGHT_OS_LINUX_H

#include <sched.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The least quota of this process's cgroups and their ancestors, rounded up to whole CPUs. It reads the proc
 * and sys folders that lie in `root_folder`. */
int tw_quota_cpus(const char *root_folder);

/* The CPUs on which threads and processes that we start should run: those of the calling thread, and all of
 * OpenMP's places if it binds threads to them. The set is empty if the system does not tell. */
void tw_allowed_cpus(cpu_set_t *allowed);

#ifdef __cplusplus
}
#endif

#endif
