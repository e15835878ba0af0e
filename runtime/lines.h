/* Runs layers on a few rows at a time. Bands and streams differ only in who decides which rows are next.
 *
 * A *stage* is a layer that reads neighbouring rows, with those after it that do not. Between stages, each
 * tensor lies in a *line*, which holds only the rows that a reader still needs:
 *
 *     line:  | planes x capacity x row_bytes |     row r lies at (r - base) mod capacity
 *
 * A kernel is given rows where they lie if they are dense there, as they mostly are where there is one plane.
 * Otherwise it gets a copy.
 *
 * In a chain of stages, only two lines hold a whole band at a time. So such lines take turns in two *slots*,
 * and each *parks* the few rows that it still holds when the next one comes. Bands can then be far thicker.
 */
#ifndef TILEWRIGHT_LINES_H
#define TILEWRIGHT_LINES_H

#include "runtime/rows.h"
#include "runtime/types.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TW_NONE = -1, TW_MOST_PORTS = 128, TW_SLOTS = 2 };

typedef struct tw_line {
    tw_number rows, planes, row_bytes; /* The planes are the indices of the axes that lie outside the rows. */
    int writer;                        /* A stage, or none. */
    int held;                          /* Its place among the tensors that are held whole, or none. */
    int first_reader;                  /* A port, or none. */
} tw_line;

typedef enum tw_role {
    TW_SOURCE,  /* It is read through the stage's move and window. */
    TW_IN_STEP, /* The rows that are read are those that are written. */
    TW_STATE,   /* The row before those is read, and at the start the line `initial`. */
    TW_RESULT
} tw_role;

typedef struct tw_port {
    tw_role role;
    int line, stage;
    int next_reader; /* The next port that reads this line, or none. */
} tw_port;

typedef struct tw_stage {
    int first_port, end_port; /* Its sources come first. */
    tw_number rows;
    int tile_rows; /* Its kernels are fastest on a multiple of so many rows. */
    int initial;
    tw_window window;
    tw_move move;
} tw_stage;

/* Stages that run in turn until all their rows are done. Its lines start at the byte `start`. */
typedef struct tw_span {
    int first_stage, end_stage, first_line, end_line;
    tw_number start;
} tw_span;

/* The states hold no pointers, so that a stream's can be copied. */
typedef struct tw_line_state {
    int64_t capacity, offset;
    int64_t base, kept, done;               /* It has the rows from `kept` to `done`. */
    int64_t target, sent;                   /* Only a stream has these. */
    int64_t parked_capacity, parked_offset; /* Only a line that uses a slot has these. */
} tw_line_state;

typedef struct tw_stage_state {
    int64_t most_source_rows;
    int64_t done, target;
    int64_t band_rows, copies; /* Only bands have these. The copies' offset is in bytes. */
    int asker;
} tw_stage_state;

/* The tables of a route, and all that changes as its windows slide. */
typedef struct tw_slide {
    const tw_line *lines;
    const tw_port *ports;
    const tw_stage *stages;

    /* The first says what a stage's own tensors take. The second calls its kernels, with a pointer for each
     * port. */
    int64_t (*own_bytes)(void *closure, int stage, const tw_band *band);
    tw_status (*run)(void *closure, int stage, const tw_band *band, void *const *ports, char *own);
    void *closure;

    int64_t *numbers;
    tw_line_state *line_states;
    tw_stage_state *stage_states;
    int tenants[TW_SLOTS]; /* The line that is in each slot, or none. */

    bool is_open; /* More rows may come, so each number of rows is only the least that it will be. */
    void *const *held;
    char *memory;
    const tw_context *context;
} tw_slide;

/* The rows of its line that a port needs for the stage's rows from `done` to `end`. */
tw_rows tw_rows_needed(const tw_slide *slide, const tw_port *port, int64_t end);

/* The band that would take a stage to its last row, if no more rows came. No later band starts before it. */
tw_band tw_last_band(const tw_slide *slide, int stage);

/* The first row of a line that is still needed. */
int64_t tw_first_needed(const tw_slide *slide, int line);

/* Copies rows between a line and a dense tensor of `dense_rows`, in which they start at `dense`. The first
 * adds them to the line. */
tw_status tw_append_rows(tw_slide *slide, int line, int64_t rows, const char *dense, int64_t dense_rows);
void tw_copy_rows_out(const tw_slide *slide, int line, tw_rows rows, char *dense, int64_t dense_rows);

/* Takes a stage to its target. The second only notes the capacities that this needs, as if
 * every line used a slot. */
tw_status tw_advance(tw_slide *slide, int stage, char *copies);
void tw_rehearse(tw_slide *slide, int stage);

/* Gives the span's lines their offsets from `start` on, and returns where they end. */
int64_t tw_place_lines(tw_slide *slide, const tw_span *span, int64_t start);

/* The most that `tw_advance` needs for a stage's copies and its own tensors. */
int64_t tw_stage_bytes(const tw_slide *slide, int stage);

#ifdef __cplusplus
}
#endif

#endif
