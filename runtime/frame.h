/* Joins the code that is generated for a network's stages to the scheduler of lines.h. */
#ifndef TILEWRIGHT_FRAME_H
#define TILEWRIGHT_FRAME_H

#include "runtime/lines.h"

/* What a call's workspace holds, in this order. `scratch` is for each worker. */
typedef struct tw_needs {
    int64_t tensors, repacked, scratch;
} tw_needs;

/* All that a stage's calls refer to. Its functions find their band in `band`, which is a part of `given`. */
typedef struct tw_frame {
    int64_t *given;
    const void *const *inputs;
    void *const *outputs;
    const void *packed;
    void *workspace, *repacked;
    const tw_context *context;
    const struct tw_stage_code *codes;
    int64_t *band;
} tw_frame;

typedef struct tw_stage_code {
    int64_t (*own_bytes)(const int64_t *given);
    /* It also gives the status of its kernels' shapes, for which it needs room for a tensor's extents. */
    tw_status (*raise_needs)(const int64_t *given, int64_t *extents, tw_needs *needs);
    tw_status (*run)(const tw_frame *frame, void *const *ports, char *own);
} tw_stage_code;

static inline const tw_stage_code *tw_enter_stage(const tw_frame *frame, int stage, const tw_band *band) {
    frame->band[0] = band->source.end - band->source.first;
    frame->band[1] = band->padding_begin;
    frame->band[2] = band->padding_end;
    return &frame->codes[stage];
}

static inline int64_t tw_own_bytes(void *closure, int stage, const tw_band *band) {
    const tw_frame *frame = closure;
    return tw_enter_stage(frame, stage, band)->own_bytes(frame->given);
}

static inline tw_status tw_run_stage(void *closure, int stage, const tw_band *band, void *const *ports,
                                     char *own) {
    return tw_enter_stage(closure, stage, band)->run(closure, ports, own);
}

static inline tw_status tw_raise_to_stages(const tw_slide *slide, int count, int64_t *extents,
                                           tw_needs *needs) {
    const tw_frame *frame = slide->closure;
    tw_status status = TW_OK;
    for (int stage = 0; stage < count && status == TW_OK; ++stage) {
        const int64_t rows = slide->stage_states[stage].most_source_rows;
        const tw_band band = tw_widest_band(&slide->stages[stage].window, slide->numbers, rows);
        status =
            rows > 0 ? tw_enter_stage(frame, stage, &band)->raise_needs(frame->given, extents, needs) : TW_OK;
    }
    return status;
}

#endif
