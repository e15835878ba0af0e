/* Runs a span band by band. The stage that is furthest behind in writing a whole tensor asks for its next
 * band, and each stage asks those before it for the rows that it lacks. So no row is made until it is needed.
 *
 * The lines' capacities come from a rehearsal of just that, in which no kernel runs. */
#ifndef TILEWRIGHT_BANDS_H
#define TILEWRIGHT_BANDS_H

#include "runtime/lines.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_budget {
    int64_t bytes;
    bool is_strict; /* It is worth bands that are thinner than the kernels' tiles. */
} tw_budget;

/* Takes the thickest bands that keep within the budget, or else the thinnest. `held_bytes` is what the
 * tensors outside the lines take. It returns what all take, or more than any memory if a tensor is too large.
 */
int64_t tw_choose_bands(tw_slide *slide, const tw_span *spans, int count, int64_t held_bytes,
                        tw_budget budget);

/* Whether bands are the better way, for a network that is over its budget when it runs whole. */
bool tw_prefers_bands(int64_t banded_bytes, int64_t whole_bytes, tw_budget budget);

/* The call's progress goes from `before` to `after` meanwhile. */
tw_status tw_run_span(tw_slide *slide, const tw_span *span, void *const *held, double before, double after);

#ifdef __cplusplus
}
#endif

#endif
