/* What os_posix.c leaves to each system's own file, beside `tw_usable_cpus`. */
#ifndef TILEWRIGHT_OS_POSIX_H
#define TILEWRIGHT_OS_POSIX_H

#include <pthread.h>

#include "runtime/os.h"

/* Lets a new thread run on all the usable CPUs, wherever the thread that started it is pinned. */
void tw_unpin_thread(pthread_t thread);

#endif
