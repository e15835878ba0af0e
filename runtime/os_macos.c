#include <unistd.h>

#include "runtime/os_posix.h"

int tw_usable_cpus(void) {
    return tw_limited_threads(sysconf(_SC_NPROCESSORS_ONLN));
}

/* macOS pins no thread. */
void tw_unpin_thread(pthread_t thread) {
    (void)thread;
}
