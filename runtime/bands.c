#include "runtime/bands.h"

#include "runtime/progress.h"
#include "runtime/sizes.h"

static int64_t rows_of(const tw_slide *slide, int stage) {
    return slide->numbers[slide->stages[stage].rows];
}

static void start_span(tw_slide *slide, const tw_span *span) {
    slide->tenants[0] = slide->tenants[1] = TW_NONE;
    for (int stage = span->first_stage; stage < span->end_stage; ++stage) {
        slide->stage_states[stage].done = 0;
    }
    for (int line = span->first_line; line < span->end_line; ++line) {
        tw_line_state *state = &slide->line_states[line];
        state->base = state->kept = 0;
        state->done = slide->lines[line].writer == TW_NONE ? slide->numbers[slide->lines[line].rows] : 0;
    }
}

/* Of the stages that have yet to finish a whole tensor, the one that has done the least share of it. */
static int furthest_behind(const tw_slide *slide, const tw_span *span) {
    int stage = TW_NONE;
    double least = 1;
    for (int line = span->first_line; line < span->end_line; ++line) {
        const tw_line *own = &slide->lines[line];
        const double share = (double)slide->line_states[line].done / (double)slide->numbers[own->rows];
        if (own->held != TW_NONE && share < least) {
            least = share;
            stage = own->writer;
        }
    }
    return stage;
}

/* A stage's first band is cut short, so that its later ones end just where its reader's need to. */
static void ask(tw_slide *slide, int stage, int64_t needed, int asker) {
    tw_stage_state *state = &slide->stage_states[stage];
    const tw_window *window = &slide->stages[stage].window;
    int64_t end = state->done == 0 ? (needed - 1) % state->band_rows + 1 : state->done + state->band_rows;
    if (window->kind == TW_SPREADING) { /* The same rows of the source complete these too. */
        const int64_t begin = slide->numbers[window->begin];
        end = tw_ceil_div(end + begin, window->stride) * window->stride - begin;
    }
    state->target = tw_lesser(end, rows_of(slide, stage));
    state->asker = asker;
}

/* Returns the stage that it has asked for more rows, or none. It asks the latest first, since that one's own
 * needs mostly cover those of a skip connection. */
static int ask_for_lacking_rows(tw_slide *slide, int stage) {
    const tw_stage *own = &slide->stages[stage];
    int writer = TW_NONE;
    int64_t needed = 0;
    for (const tw_port *port = &slide->ports[own->first_port]; port != &slide->ports[own->end_port]; ++port) {
        const tw_line *line = &slide->lines[port->line];
        const int64_t end = tw_lesser(tw_rows_needed(slide, port, slide->stage_states[stage].target).end,
                                      slide->numbers[line->rows]);
        if (end > slide->line_states[port->line].done && line->writer > writer) {
            writer = line->writer;
            needed = end;
        }
    }
    if (writer != TW_NONE) {
        ask(slide, writer, needed, stage);
    }
    return writer;
}

/* The stage to advance once `last` has been, or none if the span is done. */
static int next_stage(tw_slide *slide, const tw_span *span, int last) {
    int stage = last == TW_NONE ? TW_NONE : slide->stage_states[last].asker;
    if (stage == TW_NONE) {
        stage = furthest_behind(slide, span);
        if (stage == TW_NONE) {
            return TW_NONE;
        }
        ask(slide, stage, slide->stage_states[stage].band_rows, TW_NONE);
    }
    for (int asked = stage; asked != TW_NONE; asked = ask_for_lacking_rows(slide, stage)) {
        stage = asked;
    }
    return stage;
}

tw_status tw_run_span(tw_slide *slide, const tw_span *span, void *const *held, double before, double after) {
    const double stage_share = (after - before) / (span->end_stage - span->first_stage);
    slide->held = held;
    start_span(slide, span);
    tw_status status = TW_OK;
    for (int stage = TW_NONE; status == TW_OK && (stage = next_stage(slide, span, stage)) != TW_NONE;) {
        const tw_stage_state *state = &slide->stage_states[stage];
        before += stage_share * (double)(state->target - state->done) / (double)rows_of(slide, stage);
        status = tw_advance(slide, stage, slide->memory + state->copies);
        status = status == TW_OK ? tw_report(slide->context, before < after ? before : after) : status;
    }
    return status;
}

/* The tallest stage of a span takes bands of so many rows, and each other one its share of that. */
typedef struct thickness {
    int64_t rows, tallest;
    bool keeps_tiles;
} thickness;

/* Returns whether any stage could take thinner bands. */
static bool set_bands(tw_slide *slide, const tw_span *span, thickness bands) {
    const int64_t least_useful_bytes = 1 << 15; /* Below this, the cost of calling a kernel shows. */
    bool can_be_thinner = false;
    for (int stage = span->first_stage; stage < span->end_stage; ++stage) {
        const tw_stage *own = &slide->stages[stage];
        const tw_line *result = &slide->lines[slide->ports[own->end_port - 1].line];
        const int64_t row_bytes =
            tw_multiply(slide->numbers[result->planes], slide->numbers[result->row_bytes]);
        const int64_t tile = bands.keeps_tiles ? own->tile_rows : 1;
        const int64_t least = bands.keeps_tiles ? tw_ceil_div(least_useful_bytes, row_bytes) : 1;
        const int64_t share = (bands.rows * rows_of(slide, stage) + bands.tallest / 2) / bands.tallest;
        slide->stage_states[stage] =
            (tw_stage_state){.band_rows = tw_ceil_div(tw_greater(share, least), tile) * tile};
        can_be_thinner |= share > tw_greater(least, tile);
    }
    return can_be_thinner;
}

/* Parking copies a line's rows twice for each band, so only a line that parks few of them keeps its slot. The
 * others then make way for it later than in the rehearsal, when it can only hold fewer. */
static void choose_slots(tw_slide *slide, const tw_span *span) {
    const int64_t least_rows_for_each_parked = 8;
    for (int line = span->first_line; line < span->end_line; ++line) {
        tw_line_state *state = &slide->line_states[line];
        const int64_t parked = tw_greater(state->parked_capacity, 1);
        const bool gains =
            slide->lines[line].held == TW_NONE && parked * least_rows_for_each_parked <= state->capacity;
        state->parked_capacity = gains ? parked : 0;
    }
}

/* Returns the byte at which the span's memory ends. */
static int64_t rehearse(tw_slide *slide, const tw_span *span) {
    for (int line = span->first_line; line < span->end_line; ++line) {
        slide->line_states[line] = (tw_line_state){0};
    }
    start_span(slide, span);
    for (int stage = TW_NONE; (stage = next_stage(slide, span, stage)) != TW_NONE;) {
        tw_rehearse(slide, stage);
    }
    choose_slots(slide, span);
    const int64_t copies = tw_place_lines(slide, span, slide->numbers[span->start]);
    int64_t most = 0;
    for (int stage = span->first_stage; stage < span->end_stage; ++stage) {
        slide->stage_states[stage].copies = copies;
        most = tw_greater(most, tw_stage_bytes(slide, stage));
    }
    return tw_add(copies, most);
}

/* The thicknesses are ... 16, 12, 8, 6, 4, 3, 2, 1, which strides divide evenly. */
static int64_t thinner(int64_t rows) {
    return rows % 3 == 0 ? rows / 3 * 2 : rows * 3 / 4;
}

static int64_t fit_span(tw_slide *slide, const tw_span *span, int64_t aim, tw_budget budget) {
    const int64_t most_bands = 1 << 16; /* This bounds the time that a rehearsal takes. */
    int64_t tallest = 1;
    for (int stage = span->first_stage; stage < span->end_stage; ++stage) {
        tallest = tw_greater(tallest, rows_of(slide, stage));
    }
    int64_t thickest = 1;
    while (thickest < tallest) {
        thickest *= 2;
    }
    /* No band may have more elements than a kernel can take. */
    const int64_t most = slide->numbers[span->start] + INT32_MAX;

    thickness best = {thickest, tallest, true};
    int64_t least = TW_HUGE;
    for (int keeps_tiles = 1;
         keeps_tiles == 1 || (keeps_tiles == 0 && budget.is_strict && least > budget.bytes); --keeps_tiles) {
        bool goes_on = true;
        for (thickness bands = {thickest, tallest, keeps_tiles}; goes_on; bands.rows = thinner(bands.rows)) {
            goes_on = set_bands(slide, span, bands) && bands.rows > tw_greater(tallest / most_bands, 1);
            const int64_t bytes = rehearse(slide, span);
            if (bytes <= tw_lesser(keeps_tiles ? aim : budget.bytes, most)) {
                return bytes;
            }
            best = bytes < least ? bands : best;
            least = tw_lesser(least, bytes);
        }
    }
    set_bands(slide, span, best);
    return rehearse(slide, span);
}

static bool can_be_addressed(const tw_slide *slide, const tw_span *span) {
    const int64_t most_bytes = (int64_t)1
                               << 43; /* No machine has so much, and sums of these cannot overflow. */
    bool can = true;
    for (const tw_line *line = &slide->lines[span->first_line]; line != &slide->lines[span->end_line];
         ++line) {
        const int64_t bytes =
            tw_multiply(tw_multiply(slide->numbers[line->planes], slide->numbers[line->rows]),
                        slide->numbers[line->row_bytes]);
        can &= bytes < most_bytes && (line->held == TW_NONE || tw_addressable(bytes) != 0);
    }
    return can;
}

static int64_t fit_spans(tw_slide *slide, const tw_span *spans, int count, int64_t aim, tw_budget budget) {
    int64_t most = 0;
    for (const tw_span *span = spans; span != spans + count; ++span) {
        most = tw_greater(most, can_be_addressed(slide, span) ? fit_span(slide, span, aim, budget) : TW_HUGE);
    }
    return most;
}

int64_t tw_choose_bands(tw_slide *slide, const tw_span *spans, int count, int64_t held_bytes,
                        tw_budget budget) {
    /* An eighth is left for the kernels' scratch. */
    const int64_t aim = tw_greater(budget.bytes - budget.bytes / 8, held_bytes);
    const int64_t bytes = tw_greater(fit_spans(slide, spans, count, aim, budget), held_bytes);
    if (bytes <= aim || bytes >= TW_HUGE || count == 1) {
        return bytes;
    }
    /* The other spans may as well take as much as the largest must. */
    budget.bytes = bytes;
    return tw_greater(fit_spans(slide, spans, count, bytes, budget), held_bytes);
}

/* Bands that miss the budget too must at least save a tenth. */
bool tw_prefers_bands(int64_t banded_bytes, int64_t whole_bytes, tw_budget budget) {
    return banded_bytes <= budget.bytes ||
           banded_bytes < whole_bytes - (budget.is_strict ? 0 : whole_bytes / 10);
}
