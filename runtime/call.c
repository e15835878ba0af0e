/* Stands in for Halide's runtime, whose hooks are process-wide: ours follow each call's context. */
#include "runtime/call.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include <HalideRuntime.h>

#include "runtime/pool.h"
#include "runtime/scratch.h"

enum { MOST_ARGUMENTS = 2 + TW_MOST_BUFFERS + TW_MOST_SIZES };

/* The user context that Halide hands back to the hooks. Each thread of a call has its own. */
typedef struct call_thread {
    const tw_context *context;
    bool within_task;
    tw_scratch *scratch; /* Borrowed when it is first needed. */
    int number;
} call_thread;

/* An older caller's context is shorter than ours, and a newer one's longer. */
tw_status tw_read_context(const tw_context *given, tw_context *context) {
    if (given != NULL) {
        const size_t size =
            given->size == 0 ? offsetof(tw_context, release) + sizeof given->release : given->size;
        if (size < sizeof given->size) {
            return TW_INVALID_CONTEXT;
        }
        memcpy(context, given, size < sizeof *context ? size : sizeof *context);
    }
    return context->threads < 0 || (context->release != NULL && context->allocate == NULL)
               ? TW_INVALID_CONTEXT
               : TW_OK;
}

typedef struct block_loop {
    tw_pipeline pipeline;
    void **arguments; /* The first two are each task's own. */
    int count;
} block_loop;

static int run_blocks(void *user_context, int task, uint8_t *closure) {
    const block_loop *loop = (const block_loop *)closure;
    int block = task * loop->pipeline.blocks_per_task;
    void *arguments[MOST_ARGUMENTS];
    memcpy((void *)arguments, (const void *)loop->arguments, (size_t)loop->count * sizeof *arguments);
    arguments[0] = (void *)&user_context;
    arguments[1] = &block;
    int error = 0;
    for (int i = 0; i < loop->pipeline.blocks_per_task && block < loop->pipeline.blocks && error == 0;
         ++i, ++block) {
        error = loop->pipeline.argv_function(arguments);
    }
    return error;
}

tw_status tw_call(tw_pipeline pipeline, const tw_buffer *buffers, int count, const tw_context *context) {
    tw_context settings = {0};
    const tw_status status = tw_read_context(context, &settings);
    if (status != TW_OK) {
        return status;
    }

    halide_dimension_t dimensions[TW_MOST_BUFFERS][TW_MOST_AXES];
    halide_buffer_t described[TW_MOST_BUFFERS];
    call_thread caller = {.context = &settings};
    void *user_context = &caller;
    void *arguments[MOST_ARGUMENTS];
    arguments[0] = (void *)&user_context;
    arguments[1] = NULL;
    int next = pipeline.blocks == 0 ? 1 : 2;
    for (int i = 0; i < count; ++i) {
        const tw_buffer *buffer = &buffers[i];
        if (buffer->data == NULL) {
            return TW_NULL_ARGUMENT;
        }
        if ((uintptr_t)buffer->data % (uintptr_t)buffer->alignment != 0) {
            return TW_MISALIGNED;
        }
        for (int axis = 0; axis < buffer->rank; ++axis) {
            dimensions[i][axis] = (halide_dimension_t){.extent = buffer->axes[axis].extent,
                                                       .stride = buffer->axes[axis].stride};
        }
        described[i] = (halide_buffer_t){
            .host = (uint8_t *)buffer->data + buffer->offset_bytes,
            .type = {buffer->element_bytes == 4 ? halide_type_float : halide_type_uint,
                     (uint8_t)(8 * buffer->element_bytes), 1},
            .dimensions = buffer->rank,
            .dim = dimensions[i],
        };
        if (i == count - pipeline.output_count) { /* The sizes come just before the outputs. */
            for (int size = 0; size < pipeline.size_count; ++size) {
                arguments[next++] = (void *)&pipeline.sizes[size];
            }
        }
        arguments[next++] = &described[i];
    }

    block_loop loop = {pipeline, arguments, next};
    const int error =
        pipeline.blocks == 0
            ? pipeline.argv_function(arguments)
            : halide_do_par_for(user_context, run_blocks, 0,
                                (pipeline.blocks - 1) / pipeline.blocks_per_task + 1, (uint8_t *)&loop);
    tw_scratch_return(caller.scratch);
    return error == 0                                 ? TW_OK
           : error == halide_error_code_out_of_memory ? TW_OUT_OF_MEMORY
                                                      : TW_INTERNAL_ERROR;
}

int tw_raise_flag(halide_buffer_t *flag, int is_raised) {
    if (is_raised) {
        atomic_store_explicit((_Atomic float *)flag->host, 1, memory_order_relaxed);
    }
    return 0;
}

void *halide_malloc(void *user_context, size_t bytes) {
    call_thread *thread = user_context;
    /* Halide may read a few bytes past the end. */
    const size_t padded = (bytes / TW_SCRATCH_ALIGNMENT + 2) * TW_SCRATCH_ALIGNMENT;
    if (thread->context->allocate != NULL) {
        return thread->context->allocate(thread->context->user, padded, TW_SCRATCH_ALIGNMENT);
    }
    if (thread->scratch == NULL) {
        thread->scratch = tw_scratch_borrow(thread->number);
    }
    return tw_scratch_allocate(thread->scratch, padded);
}

void halide_free(void *user_context, void *memory) {
    const call_thread *thread = user_context;
    if (thread->context->allocate == NULL) {
        tw_scratch_release(thread->scratch, memory);
    } else if (thread->context->release != NULL) {
        thread->context->release(thread->context->user, memory);
    }
}

enum { MOST_RANGES = 32, LINE_BYTES = 64 };

typedef struct task_range {
    _Alignas(LINE_BYTES) _Atomic int64_t next;
    int64_t end;
} task_range;

typedef struct parallel_loop {
    const tw_context *context;
    halide_task_t task;
    uint8_t *closure;
    _Atomic int error;
    int range_count;
    task_range ranges[MOST_RANGES];
} parallel_loop;

/* Neighbouring tasks share data, so each thread starts on a range of its own. It then helps with the others,
 * so a slow thread holds up none. */
static void run_tasks(void *closure, int number) {
    parallel_loop *loop = closure;
    call_thread thread = {.context = loop->context, .within_task = true, .number = number};
    for (int i = 0; i < loop->range_count; ++i) {
        task_range *range = &loop->ranges[(number % loop->range_count + i) % loop->range_count];
        for (int64_t index = range->next++; index < range->end && loop->error == 0; index = range->next++) {
            const int error = loop->task(&thread, (int)index, loop->closure);
            if (error != 0) {
                loop->error = error;
            }
        }
    }
    tw_scratch_return(thread.scratch);
}

int halide_do_par_for(void *user_context, halide_task_t task, int min, int size, uint8_t *closure) {
    const call_thread *thread = user_context;
    if (thread->within_task) {
        int error = 0;
        for (int index = min; index < min + size && error == 0; ++index) {
            error = task(user_context, index, closure);
        }
        return error;
    }

    const tw_context *context = thread->context;
    const int threads = context->threads > 0 && context->threads < size ? context->threads : size;
    parallel_loop loop = {context, task, closure,
                          .range_count = threads < MOST_RANGES ? threads : MOST_RANGES};
    for (int64_t i = 0; i < loop.range_count; ++i) {
        loop.ranges[i].next = min + size * i / loop.range_count;
        loop.ranges[i].end = min + size * (i + 1) / loop.range_count;
    }
    if (context->parallel_for != NULL) {
        context->parallel_for(context->user, threads, run_tasks, &loop);
    } else {
        tw_pool_run(threads, run_tasks, &loop);
    }
    return loop.error;
}
