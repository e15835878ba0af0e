/* Which rows of its source a run of a layer's rows reads. A *row* is all of a tensor at one index of the axis
 * that is cut. The source's rows are first *moved*, and a *window* then runs over the moved rows. */
#ifndef TILEWRIGHT_ROWS_H
#define TILEWRIGHT_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The tables are constant, so what may depend on the shape is an index into a list of numbers. */
typedef int32_t tw_number;

/* This stands for the length of a stream that has not ended. */
#define TW_ENDLESS ((int64_t)1 << 60)

typedef struct tw_rows {
    int64_t first, end;
} tw_rows;

typedef enum tw_window_kind {
    TW_SLIDING, /* A convolution's. Its kernel is told how much padding each band meets. */
    /* The kernels of the others pad both ends of every band, and the rows that this spoils are dropped. */
    TW_POOLING,
    TW_POOLING_UP, /* A last window that reaches past the padding counts too. */
    TW_SPREADING   /* A transposed convolution's. Its `end` is the padding less the output padding. */
} tw_window_kind;

typedef struct tw_window {
    tw_window_kind kind;
    int64_t span, stride;
    tw_number begin, end; /* The padding of the whole tensor. */
} tw_window;

/* What a kernel is given, and what it makes of that. */
typedef struct tw_band {
    tw_rows source;
    int64_t padding_begin, padding_end;
    tw_rows result;
} tw_band;

/* The smallest band whose result holds the wanted rows. */
tw_band tw_band_for(const tw_window *window, const int64_t *numbers, int64_t source_rows, tw_rows wanted);

/* No band of at most so many source rows has more of anything than this one. */
tw_band tw_widest_band(const tw_window *window, const int64_t *numbers, int64_t source_rows);

typedef enum tw_move_kind {
    /* Moved row r is row r * step + start of the source, once each of that has been repeated. These four
     * differ in what lies beyond its ends. */
    TW_FILLED,
    TW_REPLICATED,
    TW_REFLECTED,
    TW_SYMMETRIC,
    TW_JOINED, /* Several sources follow each other. */
    TW_NEAREST,
    TW_LINEAR
} tw_move_kind;

/* A resize's coordinate is (scale * r + start) / divisor, or follows one of the rules of docs/streaming.md.
 */
typedef enum tw_rule {
    TW_ASYMMETRIC,
    TW_HALF_PIXEL,
    TW_PYTORCH_HALF_PIXEL,
    TW_TF_HALF_PIXEL_FOR_NN,
    TW_HALF_PIXEL_SYMMETRIC,
    TW_ALIGN_CORNERS,
    TW_PRODUCT,
    TW_CENTRED_PRODUCT,
    TW_HALF_PIXEL_PRODUCT,
    TW_EXACT
} tw_rule;

typedef enum tw_rounding { TW_FLOOR, TW_CEIL, TW_PREFER_FLOOR, TW_PREFER_CEIL } tw_rounding;

typedef struct tw_move {
    tw_move_kind kind;
    tw_number rows, start, scale, divisor;
    int64_t step, repeats;
    uint64_t fill; /* An element's bytes, repeated. */
    tw_rule rule;
    tw_rounding rounding;
    bool never_ends; /* Where f32 could no longer tell rows apart, the coordinates repeat earlier ones. */
    int doubt;       /* A resize is taken to read so many more rows at each end. Only bounds need this. */
} tw_move;

/* A moved row is the source's `row`, or the fill if that is negative, and so are the `run` - 1 after it. A
 * linear one is blended with the row `next`. */
typedef struct tw_taps {
    int64_t row, run, next;
    float weight, next_weight;
} tw_taps;

/* Neither of these takes a join. */
tw_taps tw_taps_of(const tw_move *move, const int64_t *numbers, int64_t source_rows, int64_t row);
tw_rows tw_rows_moved_to(const tw_move *move, const int64_t *numbers, int64_t source_rows, tw_rows moved);

#ifdef __cplusplus
}
#endif

#endif
