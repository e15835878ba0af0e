/* Runs a span on rows that its caller gives piece by piece. After each piece, every stage in turn makes all
 * the rows that nothing later can change. */
#ifndef TILEWRIGHT_STREAMS_H
#define TILEWRIGHT_STREAMS_H

#include "runtime/lines.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_stream {
    tw_span span;
    const int *inputs, *outputs; /* Their lines. */
    int input_count, output_count;
    int64_t piece_rows; /* The lines have room for this much input, so a longer push is cut up. */

    /* Sets the numbers of rows to those of the whole network, on an input of this length. */
    void (*set_length)(void *closure, int64_t length, int64_t *numbers);
} tw_stream;

/* The states come with their capacities, and are otherwise zero. It returns the bytes that the lines take. */
int64_t tw_start_stream(tw_slide *slide, const tw_stream *stream);

/* The bytes that a push needs for its copies. */
int64_t tw_stream_copy_bytes(const tw_slide *slide, const tw_stream *stream);

/* How much input has come. */
int64_t tw_stream_length(const tw_slide *slide, const tw_stream *stream);

/* In these two, `length` may be TW_STREAM_END. The first only sets the targets of the stages and the lines,
 * and says how many rows the outputs would get. */
void tw_aim_stream(tw_slide *slide, const tw_stream *stream, int64_t length, int64_t *lengths);
tw_status tw_feed_stream(tw_slide *slide, const tw_stream *stream, int64_t length, const void *const *inputs,
                         void *const *outputs, int64_t *lengths, char *copies);

#ifdef __cplusplus
}
#endif

#endif
