#include "runtime/lines.h"

#include <stdatomic.h>

#include "runtime/sizes.h"

/* `planes` runs of `bytes` each. If there is a `next`, they are floats, and are blended with those. */
typedef struct transfer {
    char *to;
    const char *from, *next;
    int64_t to_pitch, from_pitch, planes, bytes;
    float weight, next_weight;
    int parts;
} transfer;

static void blend(float *restrict to, const float *from, const float *next, int64_t count, float weight,
                  float next_weight) {
    /* Compilers vectorise a loop of a fixed length even when they are asked for small code. */
    enum { LANES = 8 };
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (int lane = 0; lane < LANES; ++lane) {
            to[i + lane] = from[i + lane] * weight + next[i + lane] * next_weight;
        }
    }
    for (; i < count; ++i) {
        to[i] = from[i] * weight + next[i] * next_weight;
    }
}

static void transfer_part(const transfer *job, int part) {
    const int64_t share =
        tw_ceil_div(job->bytes, (int64_t)job->parts * TW_PACKED_ALIGNMENT) * TW_PACKED_ALIGNMENT;
    const int64_t start = part * share;
    const int64_t bytes = tw_lesser(share, job->bytes - start);
    for (int64_t plane = 0; plane < job->planes && bytes > 0; ++plane) {
        char *to = job->to + plane * job->to_pitch + start;
        const int64_t from = plane * job->from_pitch + start;
        if (job->next == NULL) {
            memmove(to, job->from + from, (size_t)bytes);
        } else {
            blend((float *)to, (const float *)(job->from + from), (const float *)(job->next + from),
                  bytes / (int64_t)sizeof(float), job->weight, job->next_weight);
        }
    }
}

typedef struct shared_transfer {
    const transfer *job;
    _Atomic int next_part;
} shared_transfer;

/* The pool leaves out any thread that is not free in time, so each that comes takes parts until none is left.
 */
static void take_parts(void *closure, int thread) {
    (void)thread;
    shared_transfer *shared = closure;
    for (int part = shared->next_part++; part < shared->job->parts; part = shared->next_part++) {
        transfer_part(shared->job, part);
    }
}

static void carry_out(transfer job, const tw_context *context) {
    const int64_t part_bytes = 1 << 17;
    const bool overlaps = (uintptr_t)job.from - (uintptr_t)job.to < (uint64_t)job.bytes;
    job.parts = overlaps ? 1 : (int)tw_lesser(context->threads, job.planes * job.bytes / part_bytes + 1);
    if (job.parts > 1) {
        shared_transfer shared = {&job, 0};
        context->parallel_for(context->user, job.parts, take_parts, &shared);
    } else {
        transfer_part(&job, 0);
    }
}

static int64_t count_of(tw_rows rows) {
    return rows.end - rows.first;
}

static int64_t bytes_of(const tw_slide *slide, int line, int64_t rows) {
    const tw_line *own = &slide->lines[line];
    const int64_t row = tw_multiply(slide->numbers[own->planes], slide->numbers[own->row_bytes]);
    return tw_ceil_div(tw_multiply(row, rows), TW_PACKED_ALIGNMENT) * TW_PACKED_ALIGNMENT;
}

/* Where a row lies, and how many lie from there on before the line wraps around. */
typedef struct place {
    char *start;
    int64_t run, pitch, planes, row_bytes;
} place;

static bool uses_slot(const tw_slide *slide, int line) {
    return slide->line_states[line].parked_capacity > 0;
}

static int slot_of(const tw_slide *slide, int line) {
    return slide->lines[line].writer % TW_SLOTS;
}

static place place_of(const tw_slide *slide, int line, int64_t row) {
    const tw_line *own = &slide->lines[line];
    const tw_line_state *state = &slide->line_states[line];
    const bool is_parked = uses_slot(slide, line) && slide->tenants[slot_of(slide, line)] != line;
    const int64_t offset = is_parked ? state->parked_offset : state->offset;
    const int64_t capacity = is_parked ? state->parked_capacity : state->capacity;
    char *memory = own->held != TW_NONE ? slide->held[own->held] : slide->memory + offset;
    const int64_t row_bytes = slide->numbers[own->row_bytes];
    const int64_t index = (row - state->base) % capacity;
    return (place){memory + index * row_bytes, capacity - index, capacity * row_bytes,
                   slide->numbers[own->planes], row_bytes};
}

/* Gives NULL unless the rows are dense where they lie. */
static char *in_place(const tw_slide *slide, int line, tw_rows rows) {
    const place at = place_of(slide, line, rows.first);
    const bool is_dense = at.planes == 1 || count_of(rows) * at.row_bytes == at.pitch;
    return is_dense && count_of(rows) <= at.run ? at.start : NULL;
}

void tw_copy_rows_out(const tw_slide *slide, int line, tw_rows rows, char *dense, int64_t dense_rows) {
    for (int64_t row = rows.first; row < rows.end;) {
        const place at = place_of(slide, line, row);
        const int64_t run = tw_lesser(at.run, rows.end - row);
        carry_out((transfer){dense + (row - rows.first) * at.row_bytes, at.start, NULL,
                             dense_rows * at.row_bytes, at.pitch, at.planes, run * at.row_bytes, 0, 0, 0},
                  slide->context);
        row += run;
    }
}

static void copy_rows_in(const tw_slide *slide, int line, tw_rows rows, const char *dense,
                         int64_t dense_rows) {
    for (int64_t row = rows.first; row < rows.end;) {
        const place at = place_of(slide, line, row);
        const int64_t run = tw_lesser(at.run, rows.end - row);
        carry_out((transfer){at.start, dense + (row - rows.first) * at.row_bytes, NULL, at.pitch,
                             dense_rows * at.row_bytes, at.planes, run * at.row_bytes, 0, 0, 0},
                  slide->context);
        row += run;
    }
}

/* In a stream, only what is held whole has a known end. */
static int64_t rows_of_line(const tw_slide *slide, int line, bool is_open) {
    return is_open && slide->lines[line].held == TW_NONE ? TW_ENDLESS
                                                         : slide->numbers[slide->lines[line].rows];
}

static tw_band band_of(const tw_slide *slide, const tw_stage *stage, tw_rows wanted) {
    return tw_band_for(&stage->window, slide->numbers,
                       slide->is_open ? TW_ENDLESS : slide->numbers[stage->move.rows], wanted);
}

static tw_rows source_rows(const tw_slide *slide, const tw_port *port, tw_rows moved, bool is_open) {
    const tw_stage *stage = &slide->stages[port->stage];
    const int64_t rows = rows_of_line(slide, port->line, is_open);
    if (stage->move.kind != TW_JOINED) {
        return tw_rows_moved_to(&stage->move, slide->numbers, tw_greater(rows, 1), moved);
    }
    int64_t start = 0;
    for (const tw_port *before = &slide->ports[stage->first_port]; before != port; ++before) {
        start = tw_add(start, rows_of_line(slide, before->line, is_open));
    }
    return (tw_rows){tw_greater(tw_lesser(moved.first - start, rows), 0),
                     tw_greater(tw_lesser(moved.end - start, rows), 0)};
}

tw_rows tw_rows_needed(const tw_slide *slide, const tw_port *port, int64_t end) {
    const tw_rows wanted = {slide->stage_states[port->stage].done, end};
    switch (port->role) {
    case TW_SOURCE:
        return source_rows(slide, port, band_of(slide, &slide->stages[port->stage], wanted).source,
                           slide->is_open);
    case TW_IN_STEP: return wanted;
    case TW_STATE: return (tw_rows){tw_greater(wanted.first - 1, 0), wanted.first};
    default: return (tw_rows){0, 0};
    }
}

tw_band tw_last_band(const tw_slide *slide, int stage) {
    const tw_stage *own = &slide->stages[stage];
    const int64_t rows = tw_greater(slide->numbers[own->rows], 1);
    return tw_band_for(&own->window, slide->numbers, tw_greater(slide->numbers[own->move.rows], 1),
                       (tw_rows){tw_lesser(slide->stage_states[stage].done, rows - 1), rows});
}

int64_t tw_first_needed(const tw_slide *slide, int line) {
    int64_t first = slide->line_states[line].done;
    for (int next = slide->lines[line].first_reader; next != TW_NONE; next = slide->ports[next].next_reader) {
        const tw_port *port = &slide->ports[next];
        const int64_t done = slide->stage_states[port->stage].done;
        if (!slide->is_open && done >= slide->numbers[slide->stages[port->stage].rows]) {
            continue;
        }
        const tw_rows rows = port->role == TW_SOURCE
                                 ? source_rows(slide, port, tw_last_band(slide, port->stage).source, false)
                                 : tw_rows_needed(slide, port, done);
        first = tw_lesser(first, rows.first);
    }
    return tw_greater(first, slide->line_states[line].kept);
}

/* The most rows of a line that one reader's neighbouring bands share. */
static int64_t overlap_of(const tw_slide *slide, int line) {
    int64_t most = 0;
    for (int next = slide->lines[line].first_reader; next != TW_NONE; next = slide->ports[next].next_reader) {
        const tw_window *window = &slide->stages[slide->ports[next].stage].window;
        most = tw_greater(most, slide->ports[next].role == TW_SOURCE ? window->span - window->stride : 0);
    }
    return most;
}

/* Copies the rows that a line still needs to the start of its other memory. */
static tw_status move_line(tw_slide *slide, int line, int64_t offset, int64_t capacity) {
    tw_line_state *state = &slide->line_states[line];
    state->kept = tw_first_needed(slide, line);
    if (state->done - state->kept > capacity) {
        return TW_INTERNAL_ERROR;
    }
    tw_copy_rows_out(slide, line, (tw_rows){state->kept, state->done}, slide->memory + offset, capacity);
    state->base = state->kept;
    return TW_OK;
}

static tw_status enter_slot(tw_slide *slide, int line) {
    int *tenant = &slide->tenants[slot_of(slide, line)];
    if (*tenant == line) {
        return TW_OK;
    }
    const tw_line_state *states = slide->line_states;
    tw_status status = TW_OK;
    if (*tenant != TW_NONE) {
        status = move_line(slide, *tenant, states[*tenant].parked_offset, states[*tenant].parked_capacity);
    }
    status = status == TW_OK ? move_line(slide, line, states[line].offset, states[line].capacity) : status;
    *tenant = line;
    return status;
}

/* A line slides its rows back to its start where that is cheap, so that the next ones are dense. A long delay
 * would be copied again for every band, so such a line wraps around. So does one whose rows only wait for
 * a later stage, as those of a skip connection do. */
static tw_status make_room(tw_slide *slide, int line, int64_t rows) {
    tw_line_state *state = &slide->line_states[line];
    if (slide->lines[line].held != TW_NONE) {
        return TW_OK;
    }
    if (uses_slot(slide, line) && enter_slot(slide, line) != TW_OK) {
        return TW_INTERNAL_ERROR;
    }
    state->kept = tw_first_needed(slide, line);
    const int64_t live = state->done - state->kept;
    const place at = place_of(slide, line, state->kept);
    const bool would_wrap = live + rows > at.run;
    const bool beats_wrapping =
        would_wrap && 3 * live <= 2 * state->capacity && live <= rows + overlap_of(slide, line);
    if (live <= at.run && (4 * live <= rows || beats_wrapping)) {
        state->base = state->kept;
        char *start = place_of(slide, line, state->kept).start;
        if (start != at.start) {
            carry_out((transfer){start, at.start, NULL, at.pitch, at.pitch, at.planes, live * at.row_bytes, 0,
                                 0, 0},
                      slide->context);
        }
    }
    return live + rows <= state->capacity ? TW_OK : TW_INTERNAL_ERROR;
}

tw_status tw_append_rows(tw_slide *slide, int line, int64_t rows, const char *dense, int64_t dense_rows) {
    const tw_status status = make_room(slide, line, rows);
    if (status == TW_OK) {
        tw_line_state *state = &slide->line_states[line];
        copy_rows_in(slide, line, (tw_rows){state->done, state->done + rows}, dense, dense_rows);
        state->done += rows;
    }
    return status;
}

static tw_taps taps_of(const tw_slide *slide, const tw_stage *stage, int64_t row, int *line) {
    const tw_port *port = &slide->ports[stage->first_port];
    int64_t rows = rows_of_line(slide, port->line, slide->is_open);
    while (stage->move.kind == TW_JOINED && row >= rows) {
        row -= rows;
        rows = rows_of_line(slide, (++port)->line, slide->is_open);
    }
    *line = port->line;
    return stage->move.kind == TW_JOINED ? (tw_taps){.row = row, .run = rows - row}
                                         : tw_taps_of(&stage->move, slide->numbers, rows, row);
}

static void fill_row(char *to, const place *at, int64_t rows, uint64_t fill) {
    for (int64_t plane = 0; plane < at->planes; ++plane, to += rows * at->row_bytes) {
        for (int64_t byte = 0; byte < at->row_bytes; ++byte) {
            to[byte] = (char)(fill >> byte % 8 * 8);
        }
    }
}

/* Returns where the moved rows are dense, which is `copy` unless they already were. */
static char *moved_rows(const tw_slide *slide, const tw_stage *stage, tw_rows rows, char *copy) {
    const int64_t count = count_of(rows);
    for (int64_t done = 0; done < count;) {
        int line = 0;
        const tw_taps taps = taps_of(slide, stage, rows.first + done, &line);
        const tw_rows run = {taps.row, taps.row + tw_lesser(taps.run, count - done)};
        const place at = place_of(slide, line, taps.row < 0 ? slide->line_states[line].base : taps.row);
        char *to = copy + done * at.row_bytes;
        if (taps.row < 0) {
            fill_row(to, &at, count, stage->move.fill);
        } else if (stage->move.kind == TW_LINEAR) {
            carry_out((transfer){to, at.start, place_of(slide, line, taps.next).start, count * at.row_bytes,
                                 at.pitch, at.planes, at.row_bytes, taps.weight, taps.next_weight, 0},
                      slide->context);
        } else if (count_of(run) == count && in_place(slide, line, run) != NULL) {
            return at.start;
        } else {
            tw_copy_rows_out(slide, line, run, to, count);
        }
        done += count_of(run);
    }
    return copy;
}

/* The rows of a copy of a port's tensor. The parts of a join share one. */
static int64_t copied_rows(const tw_slide *slide, const tw_port *port, const tw_band *band) {
    const bool is_first = port == &slide->ports[slide->stages[port->stage].first_port];
    return port->role == TW_SOURCE  ? (is_first ? count_of(band->source) : 0)
           : port->role == TW_STATE ? 1
                                    : count_of(band->result);
}

/* What a stage's kernels get for one of its ports, which is `copy` if nothing else will do. */
static char *pointer_for(const tw_slide *slide, const tw_port *port, const tw_band *band, tw_rows wanted,
                         char *copy) {
    const tw_stage *stage = &slide->stages[port->stage];
    const int64_t rows = copied_rows(slide, port, band);
    if (port->role == TW_SOURCE) {
        return rows > 0 ? moved_rows(slide, stage, band->source, copy) : NULL;
    }
    if (port->role == TW_STATE) {
        if (wanted.first == 0) {
            return place_of(slide, stage->initial, 0).start;
        }
        tw_copy_rows_out(slide, port->line, (tw_rows){wanted.first - 1, wanted.first}, copy, 1);
        return copy;
    }
    const bool drops_rows = rows > count_of(wanted);
    char *dense = drops_rows ? NULL : in_place(slide, port->line, wanted);
    if (dense == NULL && port->role == TW_IN_STEP) {
        if (drops_rows) {
            memset(copy, 0, (size_t)bytes_of(slide, port->line, rows));
        }
        const int64_t row_bytes = slide->numbers[slide->lines[port->line].row_bytes];
        tw_copy_rows_out(slide, port->line, wanted, copy + (wanted.first - band->result.first) * row_bytes,
                         rows);
    }
    return dense != NULL ? dense : copy;
}

tw_status tw_advance(tw_slide *slide, int stage, char *copies) {
    const tw_stage *own = &slide->stages[stage];
    tw_stage_state *state = &slide->stage_states[stage];
    const tw_port *ports = &slide->ports[own->first_port];
    const int count = own->end_port - own->first_port;
    const tw_rows wanted = {state->done, state->target};
    const tw_band band = band_of(slide, own, wanted);
    tw_status status = count_of(band.source) <= state->most_source_rows ? TW_OK : TW_INTERNAL_ERROR;
    for (int i = 0; i < count && status == TW_OK; ++i) {
        status = ports[i].role == TW_RESULT ? make_room(slide, ports[i].line, count_of(wanted)) : TW_OK;
    }
    if (status != TW_OK) {
        return status;
    }

    void *pointers[TW_MOST_PORTS];
    bool is_copy[TW_MOST_PORTS];
    for (int i = 0; i < count; ++i) {
        pointers[i] = pointer_for(slide, &ports[i], &band, wanted, copies);
        is_copy[i] = pointers[i] == copies;
        copies += is_copy[i] ? bytes_of(slide, ports[i].line, copied_rows(slide, &ports[i], &band)) : 0;
    }
    status = slide->run(slide->closure, stage, &band, pointers, copies);
    for (int i = 0; i < count && status == TW_OK; ++i) {
        const int line = ports[i].line;
        if (ports[i].role != TW_RESULT) {
            continue;
        }
        if (is_copy[i]) {
            const int64_t dropped =
                (wanted.first - band.result.first) * slide->numbers[slide->lines[line].row_bytes];
            copy_rows_in(slide, line, wanted, (char *)pointers[i] + dropped, count_of(band.result));
        }
        slide->line_states[line].done = wanted.end;
    }
    state->done = wanted.end;

    /* The rows that a source keeps are cheapest to slide now, while they are in the caches. A stream, which
     * has no bands, must wait, since its outputs have yet to be copied from their lines. */
    const int writer = count > 0 && ports->role == TW_SOURCE ? slide->lines[ports->line].writer : TW_NONE;
    if (writer != TW_NONE && slide->stage_states[writer].band_rows > 0 && !uses_slot(slide, ports->line)) {
        make_room(slide, ports->line, slide->stage_states[writer].band_rows);
    }
    return status;
}

static void rehearse_entering_slot(tw_slide *slide, int line) {
    int *tenant = &slide->tenants[slot_of(slide, line)];
    if (*tenant != TW_NONE && *tenant != line) {
        tw_line_state *leaving = &slide->line_states[*tenant];
        leaving->parked_capacity =
            tw_greater(leaving->parked_capacity, leaving->done - tw_first_needed(slide, *tenant));
    }
    *tenant = line;
}

void tw_rehearse(tw_slide *slide, int stage) {
    const tw_stage *own = &slide->stages[stage];
    tw_stage_state *state = &slide->stage_states[stage];
    const tw_band band = band_of(slide, own, (tw_rows){state->done, state->target});
    state->most_source_rows = tw_greater(state->most_source_rows, count_of(band.source));
    for (const tw_port *port = &slide->ports[own->first_port]; port != &slide->ports[own->end_port]; ++port) {
        if (port->role == TW_RESULT) {
            rehearse_entering_slot(slide, port->line);
            tw_line_state *line = &slide->line_states[port->line];
            line->kept = tw_first_needed(slide, port->line);
            line->capacity = tw_greater(line->capacity, state->target - line->kept);
            line->done = state->target;
        }
    }
    state->done = state->target;
}

int64_t tw_place_lines(tw_slide *slide, const tw_span *span, int64_t start) {
    int64_t slot_bytes[TW_SLOTS] = {0};
    for (int line = span->first_line; line < span->end_line; ++line) {
        tw_line_state *state = &slide->line_states[line];
        if (slide->lines[line].held != TW_NONE) {
            state->capacity = slide->numbers[slide->lines[line].rows];
        } else if (uses_slot(slide, line)) {
            int64_t *bytes = &slot_bytes[slot_of(slide, line)];
            *bytes = tw_greater(*bytes, bytes_of(slide, line, state->capacity));
            state->parked_offset = start;
            start = tw_add(start, bytes_of(slide, line, state->parked_capacity));
        } else {
            state->capacity = tw_greater(state->capacity, 1);
            state->offset = start;
            start = tw_add(start, bytes_of(slide, line, state->capacity));
        }
    }
    for (int line = span->first_line; line < span->end_line; ++line) {
        if (uses_slot(slide, line)) {
            slide->line_states[line].offset =
                slot_of(slide, line) == 0 ? start : tw_add(start, slot_bytes[0]);
        }
    }
    return tw_add(start, tw_add(slot_bytes[0], slot_bytes[1]));
}

int64_t tw_stage_bytes(const tw_slide *slide, int stage) {
    const tw_stage *own = &slide->stages[stage];
    const tw_band band =
        tw_widest_band(&own->window, slide->numbers, slide->stage_states[stage].most_source_rows);
    int64_t bytes = tw_greater(slide->own_bytes(slide->closure, stage, &band), 0);
    for (const tw_port *port = &slide->ports[own->first_port]; port != &slide->ports[own->end_port]; ++port) {
        bytes = tw_add(bytes, bytes_of(slide, port->line, copied_rows(slide, port, &band)));
    }
    return bytes;
}
