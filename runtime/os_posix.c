#include "runtime/os_posix.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#ifdef __ANDROID__
#include <malloc.h>
#endif

const char *tw_setting(const char *name) {
    return getenv(name);
}

void *tw_allocate(size_t bytes) {
#ifdef __ANDROID__
    return memalign(TW_MEMORY_ALIGNMENT, bytes); /* It has had aligned_alloc only since version 9. */
#else
    return aligned_alloc(TW_MEMORY_ALIGNMENT, bytes);
#endif
}

void tw_free(void *memory) {
    free(memory);
}

uintptr_t tw_this_thread(void) {
    return (uintptr_t)pthread_self();
}

int64_t tw_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

void tw_yield(void) {
    sched_yield();
}

static struct {
    int count;
    pthread_t all[TW_MOST_THREADS];
    void (*routine)(void);
    pthread_mutex_t lock;
    pthread_cond_t wake;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static void *run_routine(void *unused) {
    threads.routine();
    return unused;
}

/* The program's signals are for its own threads. But a thread must take those that its own instructions
 * raise, or the system kills the program without calling its handler. */
static void fill_with_blocked_signals(sigset_t *blocked) {
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigfillset(blocked);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; ++i) {
        sigdelset(blocked, synchronous[i]);
    }
}

int tw_start_threads(int count, void (*routine)(void)) {
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    if (pthread_attr_init(&attributes) != 0) {
        return 0;
    }
    if (pthread_attr_getstacksize(&attributes, &stack_bytes) == 0 && stack_bytes < TW_LEAST_STACK_BYTES) {
        pthread_attr_setstacksize(&attributes, TW_LEAST_STACK_BYTES);
    }
    const int first = threads.count;
    if (first == 0) { /* Later, other threads might be reading it. */
        threads.routine = routine;
    }
    sigset_t blocked;
    sigset_t before;
    fill_with_blocked_signals(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    while (threads.count < first + count &&
           pthread_create(&threads.all[threads.count], &attributes, run_routine, NULL) == 0) {
        tw_unpin_thread(threads.all[threads.count++]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return threads.count - first;
}

void tw_stop_threads(void (*ask_to_return)(void)) {
    ask_to_return();
    while (threads.count > 0) {
        pthread_join(threads.all[--threads.count], NULL);
    }
}

/* One of the parent's threads may have held the lock. */
static void forget_threads(void) {
    threads.count = 0;
    pthread_mutex_init(&threads.lock, NULL);
    pthread_cond_init(&threads.wake, NULL);
}

bool tw_on_fork(void (*in_child)(void)) {
    return pthread_atfork(NULL, NULL, forget_threads) == 0 && pthread_atfork(NULL, NULL, in_child) == 0;
}

void tw_sleep_until(bool (*is_ready)(void)) {
    pthread_mutex_lock(&threads.lock);
    while (!is_ready()) {
        pthread_cond_wait(&threads.wake, &threads.lock);
    }
    pthread_mutex_unlock(&threads.lock);
}

void tw_wake_sleepers(void) {
    pthread_mutex_lock(&threads.lock);
    pthread_cond_broadcast(&threads.wake);
    pthread_mutex_unlock(&threads.lock);
}
