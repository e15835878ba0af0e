#include "runtime/streams.h"

#include "runtime/sizes.h"

int64_t tw_start_stream(tw_slide *slide, const tw_stream *stream) {
    for (int line = 0; line < stream->span.end_line; ++line) {
        const tw_line *own = &slide->lines[line];
        tw_line_state *state = &slide->line_states[line];
        state->done = state->target = own->held != TW_NONE ? slide->numbers[own->rows] : 0;
    }
    return tw_place_lines(slide, &stream->span, 0);
}

int64_t tw_stream_copy_bytes(const tw_slide *slide, const tw_stream *stream) {
    int64_t most = 0;
    for (int stage = 0; stage < stream->span.end_stage; ++stage) {
        most = tw_greater(most, tw_stage_bytes(slide, stage));
    }
    return most;
}

int64_t tw_stream_length(const tw_slide *slide, const tw_stream *stream) {
    return slide->line_states[stream->inputs[0]].done;
}

static bool has_rows_for(const tw_slide *slide, const tw_stage *stage, int64_t end) {
    bool has_them = true;
    for (const tw_port *port = &slide->ports[stage->first_port]; port != &slide->ports[stage->end_port];
         ++port) {
        has_them &= port->role >= TW_STATE ||
                    tw_rows_needed(slide, port, end).end <= slide->line_states[port->line].target;
    }
    return has_them;
}

/* A row is certain if all that it reads has come, and the whole network would give it if no more did. */
static int64_t certain_rows(const tw_slide *slide, const tw_stage *stage, int64_t done) {
    int64_t too_many = slide->numbers[stage->rows];
    /* This rule reads another row if there is to be only one. */
    const bool is_unsettled = too_many == 1 && stage->move.rule == TW_PYTORCH_HALF_PIXEL;
    if (too_many <= done || is_unsettled) {
        return done;
    }
    if (has_rows_for(slide, stage, too_many)) {
        return too_many;
    }
    while (too_many - done > 1) {
        const int64_t middle = done + (too_many - done) / 2;
        *(has_rows_for(slide, stage, middle) ? &done : &too_many) = middle;
    }
    return done;
}

static void aim(tw_slide *slide, const tw_stream *stream, int64_t length) {
    slide->is_open = length != TW_STREAM_END;
    const int64_t total = tw_stream_length(slide, stream) + (slide->is_open ? length : 0);
    stream->set_length(slide->closure, total, slide->numbers);
    for (int input = 0; input < stream->input_count; ++input) {
        slide->line_states[stream->inputs[input]].target = total;
    }
    for (int stage = 0; stage < stream->span.end_stage; ++stage) {
        const tw_stage *own = &slide->stages[stage];
        tw_stage_state *state = &slide->stage_states[stage];
        state->target = total == 0       ? 0
                        : slide->is_open ? certain_rows(slide, own, state->done)
                                         : tw_greater(slide->numbers[own->rows], state->done);
        for (const tw_port *port = &slide->ports[own->first_port]; port != &slide->ports[own->end_port];
             ++port) {
            if (port->role == TW_RESULT) {
                slide->line_states[port->line].target = state->target;
            }
        }
    }
}

void tw_aim_stream(tw_slide *slide, const tw_stream *stream, int64_t length, int64_t *lengths) {
    aim(slide, stream, length);
    for (int output = 0; output < stream->output_count; ++output) {
        const tw_line_state *state = &slide->line_states[stream->outputs[output]];
        lengths[output] = state->target - state->done;
    }
}

static tw_status check_pointer(const void *tensor, int64_t length) {
    return tensor == NULL && length > 0 ? TW_NULL_ARGUMENT : TW_OK;
}

static int64_t row_bytes_of(const tw_slide *slide, int line) {
    return slide->numbers[slide->lines[line].row_bytes];
}

tw_status tw_feed_stream(tw_slide *slide, const tw_stream *stream, int64_t length, const void *const *inputs,
                         void *const *outputs, int64_t *lengths, char *copies) {
    tw_aim_stream(slide, stream, length, lengths);
    tw_status status = TW_OK;
    for (int input = 0; input < stream->input_count && status == TW_OK; ++input) {
        status = check_pointer(inputs == NULL ? NULL : inputs[input], length);
    }
    int64_t starts[TW_MOST_PORTS]; /* The rows with which the caller's outputs start. */
    for (int output = 0; output < stream->output_count && status == TW_OK; ++output) {
        status = check_pointer(outputs[output], lengths[output]);
        starts[output] = slide->line_states[stream->outputs[output]].done;
    }
    for (int64_t fed = 0; status == TW_OK && fed != length;) {
        const int64_t piece = tw_lesser(length - fed, stream->piece_rows);
        if (piece != length) {
            aim(slide, stream, piece);
        }
        for (int output = 0; output < stream->output_count; ++output) {
            tw_line_state *state = &slide->line_states[stream->outputs[output]];
            state->sent = state->done;
        }
        for (int input = 0; input < stream->input_count && piece > 0 && status == TW_OK; ++input) {
            const int line = stream->inputs[input];
            status = tw_append_rows(slide, line, piece,
                                    (const char *)inputs[input] + fed * row_bytes_of(slide, line), length);
        }
        for (int stage = 0; stage < stream->span.end_stage && status == TW_OK; ++stage) {
            const tw_stage_state *state = &slide->stage_states[stage];
            status = state->target > state->done ? tw_advance(slide, stage, copies) : TW_OK;
        }
        for (int output = 0; output < stream->output_count && status == TW_OK; ++output) {
            const int line = stream->outputs[output];
            const tw_rows rows = {slide->line_states[line].sent, slide->line_states[line].done};
            if (rows.end > rows.first) {
                tw_copy_rows_out(
                    slide, line, rows,
                    (char *)outputs[output] + (rows.first - starts[output]) * row_bytes_of(slide, line),
                    lengths[output]);
            }
        }
        fed += piece;
    }
    return status;
}
