/* All that the runtime asks of a system. Each system has a file os_NAME.c, and those with POSIX share
 * os_posix.c. Beyond this the runtime uses only <string.h>, <math.h> and strtol. */
#ifndef TILEWRIGHT_OS_H
#define TILEWRIGHT_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Kernels keep partial sums on the stack, and some systems would give a thread only 128 KiB. */
enum { TW_MOST_THREADS = 256, TW_LEAST_STACK_BYTES = 2 << 20, TW_MEMORY_ALIGNMENT = 64 };

static inline int tw_limited_threads(long count) {
    return count < 1 ? 1 : count > TW_MOST_THREADS ? TW_MOST_THREADS : (int)count;
}

/* How many CPUs this process may use, from 1 to TW_MOST_THREADS. */
int tw_usable_cpus(void);

/* The value of a variable of the environment, or NULL. */
const char *tw_setting(const char *name);

/* The memory is aligned to TW_MEMORY_ALIGNMENT, and `bytes` must be a multiple of that. NULL may be freed. */
void *tw_allocate(size_t bytes);
void tw_free(void *memory);

/* A number that is not zero, and that no other running thread has. */
uintptr_t tw_this_thread(void);

int64_t tw_nanoseconds(void);
void tw_yield(void);

/* Returns how many threads it could start. A library passes the same routine every time, and calls this and
 * the next from one thread at a time. */
int tw_start_threads(int count, void (*routine)(void));

/* This is called as the library is unloaded. Where that would take the threads' code from under them, it
 * calls `ask_to_return`, and waits until they have. */
void tw_stop_threads(void (*ask_to_return)(void));

/* A child of fork has none of the threads, and will call `in_child`. Returns false if that cannot be
 * arranged. */
bool tw_on_fork(void (*in_child)(void));

/* Whoever makes the condition true must then wake the sleepers. */
void tw_sleep_until(bool (*is_ready)(void));
void tw_wake_sleepers(void);

#ifdef __cplusplus
}
#endif

#endif
