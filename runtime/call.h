/* What a generated wrapper needs in order to call a Halide pipeline. */
#ifndef TILEWRIGHT_CALL_H
#define TILEWRIGHT_CALL_H

#include "runtime/types.h"

enum { TW_MOST_BUFFERS = 3, TW_BUFFER_RANK = 3 };

/* A dense buffer of floats, or of 16-bit words. */
typedef struct tw_buffer {
    const void *data;
    int element_bytes;
    int alignment;
    int extents[TW_BUFFER_RANK];
} tw_buffer;

/* The `_argv` form of a pipeline that takes a user context and then buffers. */
typedef int (*tw_pipeline)(void **arguments);

tw_status tw_call(tw_pipeline pipeline, const tw_buffer *buffers, int count, const tw_context *context);

#endif
