#include "runtime/pool.h"

#include <stdatomic.h>

#include "runtime/cpus.h"

/* An idle helper spins for long enough to bridge the gap between two layers, since waking a thread takes as
 * long as a small layer. */
enum { SPIN_NANOSECONDS = 200000, LOOKS_PER_YIELD = 512 };

/* The pool serves one job at a time. Its owner offers seats; a helper takes one, works, and reports back. */
static struct {
    _Atomic bool owned;
    int size; /* These four belong to the owner. */
    int helper_count;
    void (*work)(void *closure, int thread);
    void *closure;

    _Atomic int seats;
    _Atomic int unfinished;
    _Atomic int sleepers;
    _Atomic bool stopping;
} pool;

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
    tw_yield();
    return false;
}

static void await_news(void) {
    for (const int64_t start = tw_nanoseconds(); tw_nanoseconds() - start < SPIN_NANOSECONDS;) {
        if (look_then_yield(has_news)) {
            return;
        }
    }
    ++pool.sleepers;
    tw_sleep_until(has_news);
    --pool.sleepers;
}

static void announce(void) {
    if (pool.sleepers > 0) {
        tw_wake_sleepers();
    }
}

static void help(void) {
    for (await_news(); !pool.stopping; await_news()) {
        int seat = pool.seats;
        if (seat > 0 && atomic_compare_exchange_strong(&pool.seats, &seat, seat - 1)) {
            pool.work(pool.closure, seat);
            --pool.unfinished;
        }
    }
}

static void forget_helpers(void) {
    pool.helper_count = 0;
    pool.seats = 0;
    pool.unfinished = 0;
    pool.sleepers = 0;
    pool.owned = false;
}

/* Returns how many there are, which may be fewer than `wanted`. */
static int hire_helpers(int wanted) {
    if (pool.size == 0) {
        pool.size = tw_on_fork(forget_helpers) ? tw_default_threads() : 1;
    }
    wanted = wanted < pool.size ? wanted : pool.size - 1;
    if (pool.helper_count < wanted) {
        pool.helper_count += tw_start_threads(wanted - pool.helper_count, help);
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

static void ask_helpers_to_return(void) {
    pool.stopping = true;
    announce();
}

/* Helpers must not outlive the code that they run. The pool stays owned, so any later call works alone. */
__attribute__((destructor)) static void dismiss_helpers(void) {
    if (!atomic_exchange(&pool.owned, true)) {
        tw_stop_threads(ask_helpers_to_return);
    }
}
