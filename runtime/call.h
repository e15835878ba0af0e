/* What a generated wrapper needs in order to call a Halide pipeline. */
#ifndef TILEWRIGHT_CALL_H
#define TILEWRIGHT_CALL_H

#include "runtime/types.h"

enum { TW_MOST_BUFFERS = 3, TW_MOST_AXES = 5 };

/* A dense buffer of floats, or of 16-bit words. */
typedef struct tw_buffer {
    const void *data;
    size_t offset_bytes;
    int element_bytes;
    int alignment;
    int rank;
    int extents[TW_MOST_AXES];
} tw_buffer;

typedef struct tw_pipeline {
    int (*argv_function)(void **arguments); /* Takes a user context, then buffers. */
    /* If not zero, it also takes an index before the buffers, and is called for each one below `folds`. */
    int folds;
    int folds_per_task;
} tw_pipeline;

tw_status tw_call(tw_pipeline pipeline, const tw_buffer *buffers, int count, const tw_context *context);

#endif
