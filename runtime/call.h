/* What a generated wrapper needs in order to call a Halide pipeline. */
#ifndef TILEWRIGHT_CALL_H
#define TILEWRIGHT_CALL_H

#include "runtime/types.h"

enum { TW_MOST_BUFFERS = 16, TW_MOST_AXES = 9, TW_MOST_SIZES = 1024 };

/* A buffer of floats, or of unsigned integers of any other size. */
typedef struct tw_buffer {
    const void *data;
    size_t offset_bytes;
    int element_bytes;
    int alignment;
    int rank;
    struct {
        int extent, stride;
    } axes[TW_MOST_AXES];
} tw_buffer;

typedef struct tw_pipeline {
    /* This takes a user context, the number of a block if there are any, its inputs, its sizes and its
     * output. */
    int (*argv_function)(void **arguments);
    const int *sizes;
    int size_count;
    int blocks; /* If there are any, the function is called once for each, in order within a task. */
    int blocks_per_task;
    int output_count; /* The outputs are the last of the buffers. */
} tw_pipeline;

/* Copies the caller's context, which may be NULL, over one whose fields are all zero. */
tw_status tw_read_context(const tw_context *given, tw_context *context);

tw_status tw_call(tw_pipeline pipeline, const tw_buffer *buffers, int count, const tw_context *context);

/* A pipeline's tasks call this to set the one float of `flag` to 1, if `is_raised`. It returns zero. */
struct halide_buffer_t;
int tw_raise_flag(struct halide_buffer_t *flag, int is_raised);

/* Packed weights begin with a stamp that says what they were packed for. Packing zeroes it first. */
uint64_t tw_stamp_with(uint64_t stamp, int64_t number);
tw_status tw_write_stamp(void *packed, uint64_t stamp);
tw_status tw_check_stamp(const void *packed, uint64_t stamp);

/* Checks that each byte is from `least` to `most`, which are values of the bytes' own type. */
tw_status tw_check_weights(const void *weights, int64_t count, int least, int most);

#endif
