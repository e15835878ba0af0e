#include "runtime/rows.h"

#include "runtime/sizes.h"

static int64_t clamped(int64_t value, int64_t least, int64_t most) {
    return tw_greater(tw_lesser(value, most), least);
}

static int64_t result_rows(const tw_window *window, const tw_band *band) {
    const int64_t rows = band->source.end - band->source.first;
    const int64_t padding = band->padding_begin + band->padding_end;
    const int64_t room = rows + padding - window->span;
    switch (window->kind) {
    case TW_SPREADING: return (rows - 1) * window->stride + window->span - padding;
    case TW_POOLING_UP:
        return tw_lesser(tw_ceil_div(room, window->stride) + 1,
                         tw_ceil_div(rows + band->padding_begin, window->stride));
    default: return tw_ceil_div(room + 1, window->stride);
    }
}

/* Source row i adds to the `span` rows from i * stride - begin on. The kernel also crops both ends of its
 * result, and must be given enough that it crops no wanted row. */
static tw_rows spread_from(const tw_window *window, const tw_band *band, tw_rows wanted) {
    const int64_t stride = window->stride;
    const int64_t begin = band->padding_begin;
    const int64_t past_last_start = wanted.end + begin + band->padding_end - window->span;
    return (tw_rows){
        tw_lesser(tw_ceil_div(wanted.first + begin - window->span + 1, stride), wanted.first / stride),
        tw_greater((wanted.end - 1 + begin) / stride, tw_ceil_div(past_last_start, stride)) + 1};
}

tw_band tw_band_for(const tw_window *window, const int64_t *numbers, int64_t source_rows, tw_rows wanted) {
    const int64_t stride = window->stride;
    const int64_t begin = numbers[window->begin];
    tw_band band = {.padding_begin = begin, .padding_end = numbers[window->end]};
    const tw_rows read =
        window->kind == TW_SPREADING
            ? spread_from(window, &band, wanted)
            : (tw_rows){wanted.first * stride - begin, (wanted.end - 1) * stride - begin + window->span};

    /* A kernel needs a row, even where its windows meet only padding. */
    band.source.end = clamped(read.end, 1, source_rows);
    band.source.first = clamped(read.first, 0, band.source.end - 1);
    if (window->kind == TW_SLIDING) {
        band.result.first = tw_lesser(wanted.first, (band.source.first + begin) / stride);
        band.padding_begin = band.source.first + begin - band.result.first * stride;
        band.padding_end = tw_greater(read.end - band.source.end, 0);
    } else if (window->kind == TW_SPREADING) {
        band.result.first = band.source.first * stride;
    } else {
        band.result.first = band.source.first / stride;
        band.source.first = band.result.first * stride;
    }
    band.result.end = band.result.first + result_rows(window, &band);
    return band;
}

tw_band tw_widest_band(const tw_window *window, const int64_t *numbers, int64_t source_rows) {
    tw_band band = {{0, source_rows}, numbers[window->begin], numbers[window->end], {0, 0}};
    if (window->kind == TW_SLIDING && band.padding_end >= window->span) {
        band.padding_begin = tw_greater(band.padding_begin, window->stride - 1);
    }
    band.result.end = tw_greater(result_rows(window, &band), 1);
    return band;
}

/* These are the operations of generators/elementwise.cpp, in the same order, so they round alike. */
static float coordinate_by(tw_rule rule, float scale, float source_rows, float rows, float row) {
    const float centre = row + 0.5F;
    switch (rule) {
    case TW_ASYMMETRIC: return row / scale;
    case TW_HALF_PIXEL: return centre / scale - 0.5F;
    case TW_PYTORCH_HALF_PIXEL: return rows > 1 ? centre / scale - 0.5F : 0;
    case TW_TF_HALF_PIXEL_FOR_NN: return centre / scale;
    case TW_ALIGN_CORNERS: return rows > 1 ? row * (source_rows - 1) / (rows - 1) : 0;
    case TW_PRODUCT: return row * scale;
    case TW_CENTRED_PRODUCT: return centre * scale;
    case TW_HALF_PIXEL_PRODUCT: return centre * scale - 0.5F;
    default: break;
    }
    const float margin = source_rows * 0.5F * (1 - rows / (scale * source_rows));
    return (float)((double)margin + ((double)row + 0.5) / (double)scale - 0.5);
}

static bool rounds_up(tw_rounding rounding, float past) {
    const float tie_width = 1e-6F;
    return rounding == TW_CEIL           ? past > 0
           : rounding == TW_PREFER_FLOOR ? past - 0.5F > tie_width
                                         : rounding == TW_PREFER_CEIL && past - 0.5F >= -tie_width;
}

static tw_taps rounded_taps(const tw_move *move, const int64_t *numbers, int64_t source_rows, int64_t row) {
    const int64_t most_told_apart = 1 << 21;
    const float scale = (float)numbers[move->scale] / (float)numbers[move->divisor];
    if (scale == 1) {
        return (tw_taps){.row = row, .weight = 1};
    }
    const bool multiplies = move->rule >= TW_PRODUCT;
    const int64_t period = numbers[multiplies ? move->divisor : move->scale];
    const int64_t source_period = numbers[multiplies ? move->scale : move->divisor];
    const bool repeats = move->never_ends && tw_greater(row, row / period * source_period) >= most_told_apart;
    const int64_t periods = repeats ? tw_greater(row / period - 1, 0) : 0;

    const float free = coordinate_by(move->rule, scale, (float)source_rows, (float)numbers[move->rows],
                                     (float)(row - periods * period));
    const float most = move->kind == TW_LINEAR
                           ? (float)tw_lesser(source_rows - 1 - periods * source_period, 1 << 30)
                           : 0x1p30F;
    const float at = free < 0 ? 0 : free > most ? most : free;
    const float past = at - (float)(int64_t)at;
    const bool is_next = move->kind == TW_NEAREST && rounds_up(move->rounding, past);
    return (tw_taps){
        .row = periods * source_period + (int64_t)at + is_next, .weight = 1 - past, .next_weight = past};
}

static tw_taps exact_taps(const tw_move *move, const int64_t *numbers, int64_t source_rows, int64_t row) {
    const int64_t divisor = numbers[move->divisor];
    const int64_t numerator = clamped(tw_multiply(numbers[move->scale], row) + numbers[move->start], 0,
                                      tw_multiply(source_rows - 1, divisor));
    const int64_t past = numerator % divisor;
    return (tw_taps){.row = numerator / divisor,
                     .weight = (float)(divisor - past) / (float)divisor,
                     .next_weight = (float)past / (float)divisor};
}

/* Where an index beyond an axis of so many rows is mirrored to. */
static int64_t mirrored(const tw_move *move, int64_t index, int64_t rows) {
    const int64_t edge = move->kind == TW_SYMMETRIC;
    return clamped(index < 0 ? -index - edge : 2 * (rows - 1) + edge - index, 0, rows - 1);
}

tw_taps tw_taps_of(const tw_move *move, const int64_t *numbers, int64_t source_rows, int64_t row) {
    if (move->kind >= TW_NEAREST) {
        tw_taps taps = (move->rule == TW_EXACT ? exact_taps : rounded_taps)(move, numbers, source_rows, row);
        taps.row = clamped(taps.row, 0, source_rows - 1);
        taps.next = tw_lesser(taps.row + (move->kind == TW_LINEAR), source_rows - 1);
        taps.run = 1;
        return taps;
    }
    const int64_t rows = tw_multiply(source_rows, move->repeats);
    const int64_t index = row * move->step + numbers[move->start];
    if (index >= 0 && index < rows) {
        return (tw_taps){.row = index / move->repeats,
                         .run = move->step * move->repeats == 1 ? rows - index : 1};
    }
    const int64_t inside =
        move->kind == TW_REPLICATED ? clamped(index, 0, rows - 1) : mirrored(move, index, rows);
    return (tw_taps){.row = move->kind == TW_FILLED ? -1 : inside / move->repeats, .run = 1};
}

tw_rows tw_rows_moved_to(const tw_move *move, const int64_t *numbers, int64_t source_rows, tw_rows moved) {
    if (move->kind >= TW_NEAREST) {
        return (tw_rows){
            tw_greater(tw_taps_of(move, numbers, source_rows, moved.first).row - move->doubt, 0),
            tw_lesser(tw_taps_of(move, numbers, source_rows, moved.end - 1).next + 1 + move->doubt,
                      source_rows)};
    }
    const int64_t rows = tw_multiply(source_rows, move->repeats);
    const int64_t first = moved.first * move->step + numbers[move->start];
    const int64_t last = (moved.end - 1) * move->step + numbers[move->start];
    int64_t lowest = clamped(first, 0, rows - 1);
    int64_t highest = clamped(last, 0, rows - 1);
    if (move->kind >= TW_REFLECTED) {
        highest = first < 0 ? tw_greater(highest, mirrored(move, first, rows)) : highest;
        lowest = last >= rows ? tw_lesser(lowest, mirrored(move, last, rows)) : lowest;
    }
    return (tw_rows){lowest / move->repeats, highest / move->repeats + 1};
}
