#include "runtime/workspace.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/call.h"
#include "runtime/cpus.h"
#include "runtime/pool.h"
#include "runtime/sizes.h"

enum { ALIGNMENT = TW_PACKED_ALIGNMENT };

/* A worker's scratch is a stack of blocks, and this comes before each. */
typedef struct block {
    _Alignas(ALIGNMENT) struct block *below;
    struct worker *worker;
    size_t end; /* From the start of the worker's scratch. */
    bool in_use;
} block;

/* This starts each worker's scratch. Other threads read only its first cache line, which rarely changes. */
typedef struct worker {
    _Alignas(ALIGNMENT) _Atomic uintptr_t thread; /* Zero between parallel loops. */
    _Alignas(ALIGNMENT) block *top;
} worker;

static worker *worker_at(const tw_workspace *workspace, int number) {
    return (worker *)(workspace->scratch + (size_t)number * workspace->worker_bytes);
}

/* Outside a parallel loop the calling thread uses worker 0's stack. Whatever it holds stays at the bottom. */
static worker *own_worker(const tw_workspace *workspace) {
    const uintptr_t self = tw_this_thread();
    int number = workspace->context.threads - 1;
    while (number > 0 && worker_at(workspace, number)->thread != self) {
        --number;
    }
    return worker_at(workspace, number);
}

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t room_in(const block *one) {
    return one->end - (size_t)((const char *)(one + 1) - (const char *)one->worker);
}

/* Halide keeps some blocks until its function returns, and those pin the free ones below them. */
static block *smallest_free_block(const worker *own, size_t bytes) {
    block *best = NULL;
    for (block *one = own->top; one != NULL; one = one->below) {
        if (!one->in_use && room_in(one) >= bytes && (best == NULL || room_in(one) <= room_in(best))) {
            best = one;
        }
    }
    return best;
}

static void *allocate(void *user, size_t bytes, size_t alignment) {
    const tw_workspace *workspace = user;
    worker *own = own_worker(workspace);
    block *reused = alignment <= ALIGNMENT ? smallest_free_block(own, bytes) : NULL;
    if (reused != NULL) {
        reused->in_use = true;
        return reused + 1;
    }
    const size_t start = own->top != NULL ? own->top->end : sizeof(worker);
    const size_t end = start + sizeof(block) + aligned(bytes);
    if (alignment > ALIGNMENT || end > workspace->worker_bytes) {
        return NULL;
    }
    block *fresh = (block *)((char *)own + start);
    *fresh = (block){own->top, own, end, true};
    own->top = fresh;
    return fresh + 1;
}

/* If Halide is refused a block that its schedule wanted on the stack, it takes the stack after all, and then
 * releases that address. */
static void release(void *user, void *memory) {
    const tw_workspace *workspace = user;
    if ((uintptr_t)memory - (uintptr_t)workspace->scratch >=
        (size_t)workspace->context.threads * workspace->worker_bytes) {
        return;
    }
    block *freed = (block *)memory - 1;
    worker *own = freed->worker;
    freed->in_use = false;
    while (own->top != NULL && !own->top->in_use) {
        own->top = own->top->below;
    }
}

typedef struct loop {
    const tw_workspace *workspace;
    void (*task)(void *closure, int index);
    void *closure;
} loop;

/* A loop has no more indices than the context has threads, so each index has a worker's scratch to itself. */
static void work(void *closure, int index) {
    const loop *shared = closure;
    worker *own = worker_at(shared->workspace, index);
    own->thread = tw_this_thread();
    shared->task(shared->closure, index);
    own->thread = 0;
}

static void parallel_for(void *user, int count, void (*task)(void *closure, int index), void *closure) {
    const tw_workspace *workspace = user;
    loop shared = {workspace, task, closure};
    if (workspace->callers.parallel_for != NULL) {
        workspace->callers.parallel_for(workspace->callers.user, count, work, &shared);
    } else {
        tw_pool_run(count, work, &shared);
    }
}

static int progress(void *user, double done) {
    const tw_context *callers = &((const tw_workspace *)user)->callers;
    return callers->progress != NULL ? callers->progress(callers->user, done) : 0;
}

/* The default is settled once, because a workspace that was sized for it must go on being large enough. */
static int worker_count(const tw_context *context) {
    static _Atomic int default_threads;
    if (context->threads > 0) {
        return context->threads < TW_MOST_THREADS ? context->threads : TW_MOST_THREADS;
    }
    if (default_threads == 0) {
        int unset = 0;
        atomic_compare_exchange_strong(&default_threads, &unset, tw_default_threads());
    }
    return default_threads;
}

static size_t total_bytes(int64_t tensor_bytes, int64_t scratch_bytes, int workers) {
    const int64_t worker_lines = tw_ceil_div(scratch_bytes + (int64_t)sizeof(worker), ALIGNMENT);
    const int64_t lines = tw_add(tw_ceil_div(tensor_bytes, ALIGNMENT), tw_multiply(workers, worker_lines));
    return tw_addressable(tw_multiply(lines, ALIGNMENT));
}

size_t tw_workspace_size(int64_t tensor_bytes, int64_t scratch_bytes, const tw_context *context) {
    tw_context settings = {0};
    if (tw_read_context(context, &settings) != TW_OK) {
        return 0;
    }
    return total_bytes(tensor_bytes, scratch_bytes, worker_count(&settings));
}

tw_status tw_open_workspace(tw_workspace *workspace, void *memory, int64_t tensor_bytes,
                            int64_t scratch_bytes, const tw_context *context) {
    if (memory == NULL || (uintptr_t)memory % ALIGNMENT != 0) {
        return memory == NULL ? TW_NULL_ARGUMENT : TW_MISALIGNED;
    }
    *workspace = (tw_workspace){.scratch = (char *)memory + aligned((size_t)tensor_bytes),
                                .worker_bytes = sizeof(worker) + aligned((size_t)scratch_bytes)};
    const tw_status status = tw_read_context(context, &workspace->callers);
    if (status != TW_OK) {
        return status;
    }
    if (total_bytes(tensor_bytes, scratch_bytes, worker_count(&workspace->callers)) == 0) {
        return TW_TOO_LARGE;
    }
    workspace->context = (tw_context){sizeof(tw_context),
                                      worker_count(&workspace->callers),
                                      workspace,
                                      parallel_for,
                                      allocate,
                                      release,
                                      workspace->callers.seed,
                                      progress};
    for (int number = 0; number < workspace->context.threads; ++number) {
        atomic_init(&worker_at(workspace, number)->thread, 0);
        worker_at(workspace, number)->top = NULL;
    }
    return TW_OK;
}
