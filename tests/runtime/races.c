/* Several callers share the pool and its scratch, for ThreadSanitizer to watch. The tasks use plain memory,
 * so any ordering that the runtime's atomics fail to give is a race. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <HalideRuntime.h>

#include "runtime/call.h"
#include "runtime/workspace.h"

enum { CALLERS = 3, ROUNDS = 120, TASKS = 16, SCRATCH_BYTES = 1024 };

static _Thread_local bool is_caller;
static _Atomic int helped_tasks;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "expected %s\n", what);
        abort();
    }
}

static int double_element(void *user, int index, uint8_t *elements) {
    float *element = (float *)elements + index;
    volatile float *scratch = halide_malloc(user, sizeof(float));
    *scratch = *element;
    sched_yield(); /* So that the helpers get a share even on one CPU. */
    *element += *scratch;
    halide_free(user, (void *)scratch);
    if (!is_caller) {
        atomic_fetch_add_explicit(&helped_tasks, 1, memory_order_relaxed);
    }
    return 0;
}

static int pipeline(void **arguments) {
    return halide_do_par_for(*(void **)arguments[0], double_element, 0, TASKS,
                             ((halide_buffer_t *)arguments[1])->host);
}

static void *call_repeatedly(void *unused) {
    is_caller = true;
    void *memory = aligned_alloc(TW_PACKED_ALIGNMENT, tw_workspace_size(0, SCRATCH_BYTES, NULL));
    tw_workspace workspace;
    require(tw_open_workspace(&workspace, memory, 0, SCRATCH_BYTES, NULL) == TW_OK, "a workspace");
    for (int round = 0; round < ROUNDS; ++round) {
        float elements[TASKS];
        for (int i = 0; i < TASKS; ++i) {
            elements[i] = (float)(round + i);
        }
        const tw_buffer buffer = {elements, 0, 4, 4, 1, {{TASKS, 1}}};
        const tw_context *context = round % 2 == 0 ? NULL : &workspace.context;
        require(tw_call((tw_pipeline){.argv_function = pipeline}, &buffer, 1, context) == TW_OK, "success");
        for (int i = 0; i < TASKS; ++i) {
            require(elements[i] == (float)(2 * (round + i)), "each task to run once");
        }
        if (round % 8 == 0) {
            usleep(2000); /* The helpers fall asleep meanwhile. */
        }
    }
    free(memory);
    return unused;
}

int main(void) {
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; ++i) {
        require(pthread_create(&callers[i], NULL, call_repeatedly, NULL) == 0, "a thread");
    }
    for (int i = 0; i < CALLERS; ++i) {
        pthread_join(callers[i], NULL);
    }
    require(helped_tasks > 0, "the helpers to run some tasks");
    return 0;
}
