#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "runtime/cpus.h"

/* An idle helper spins for long enough to bridge the gap between two layers, since waking a thread takes as
 * long as a small layer. */
enum { SPIN_NANOSECONDS = 200000, LOOKS_PER_YIELD = 512 };

/* Kernels keep partial sums on the stack, and musl would give a thread only 128 KiB. */
enum { LEAST_STACK_BYTES = 2 << 20 };

/* The pool serves one job at a time. Its owner offers seats; a helper takes one, works, and reports back. */
static struct {
    _Atomic bool owned;
    int size; /* These five belong to the owner. */
    int helper_count;
    pthread_t helpers[TW_MOST_THREADS];
    void (*work)(void *closure, int thread);
    void *closure;

    _Atomic int seats;
    _Atomic int unfinished;
    _Atomic int sleepers;
    _Atomic bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static int64_t now_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool has_news(void) {
    return pool.seats > 0 || pool.stopping;
}

static bool is_finished(void) {
    return pool.unfinished <= 0;
}

/* A yield takes a tenth as long as a small layer, so it comes only after some microseconds of looking. */
static bool look_then_yield(bool (*is_ready)(void)) {
    for (int look = 0; look < LOOKS_PER_YIELD; ++look) {
        if (is_ready()) {
            return true;
        }
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    sched_yield();
    return false;
}

static void await_news(void) {
    for (const int64_t start = now_nanoseconds(); now_nanoseconds() - start < SPIN_NANOSECONDS;) {
        if (look_then_yield(has_news)) {
            return;
        }
    }
    pthread_mutex_lock(&pool.lock);
    ++pool.sleepers;
    while (!has_news()) {
        pthread_cond_wait(&pool.wake, &pool.lock);
    }
    --pool.sleepers;
    pthread_mutex_unlock(&pool.lock);
}

static void announce(void) {
    if (pool.sleepers > 0) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }
}

static void *help(void *unused) {
    for (await_news(); !pool.stopping; await_news()) {
        int seat = pool.seats;
        if (seat > 0 && atomic_compare_exchange_strong(&pool.seats, &seat, seat - 1)) {
            pool.work(pool.closure, seat);
            --pool.unfinished;
        }
    }
    return unused;
}

/* A child of fork has none of the helpers, and perhaps a lock that one of them held. */
static void forget_helpers(void) {
    pool.helper_count = 0;
    pool.seats = 0;
    pool.unfinished = 0;
    pool.sleepers = 0;
    pool.owned = false;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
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

static void start_helpers(int wanted) {
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    if (pthread_attr_init(&attributes) != 0) {
        return;
    }
    if (pthread_attr_getstacksize(&attributes, &stack_bytes) == 0 && stack_bytes < LEAST_STACK_BYTES) {
        pthread_attr_setstacksize(&attributes, LEAST_STACK_BYTES);
    }
    cpu_set_t allowed;
    tw_allowed_cpus(&allowed);
    sigset_t blocked;
    sigset_t before;
    fill_with_blocked_signals(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    while (pool.helper_count < wanted &&
           pthread_create(&pool.helpers[pool.helper_count], &attributes, help, NULL) == 0) {
        pthread_setaffinity_np(pool.helpers[pool.helper_count++], sizeof allowed, &allowed);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* Returns how many there are, which may be fewer than `wanted`. */
static int hire_helpers(int wanted) {
    if (pool.size == 0) {
        pool.size = pthread_atfork(NULL, NULL, forget_helpers) == 0 ? tw_default_threads() : 1;
    }
    wanted = wanted < pool.size ? wanted : pool.size - 1;
    if (pool.helper_count < wanted) {
        start_helpers(wanted);
    }
    return pool.helper_count < wanted ? pool.helper_count : wanted;
}

void tw_pool_run(int threads, void (*work)(void *closure, int thread), void *closure) {
    if (threads <= 1 || atomic_exchange(&pool.owned, true)) {
        work(closure, 0);
        return;
    }
    const int helpers = hire_helpers(threads - 1);
    pool.work = work;
    pool.closure = closure;
    pool.unfinished = helpers;
    pool.seats = helpers;
    announce();

    work(closure, 0);
    pool.unfinished -= atomic_exchange(&pool.seats, 0);
    while (!look_then_yield(is_finished)) {
    }
    pool.owned = false;
}

/* Helpers must not outlive the code that they run. The pool stays owned, so any later call works alone. */
__attribute__((destructor)) static void dismiss_helpers(void) {
    if (!atomic_exchange(&pool.owned, true)) {
        pool.stopping = true;
        announce();
        for (int i = 0; i < pool.helper_count; ++i) {
            pthread_join(pool.helpers[i], NULL);
        }
    }
}
