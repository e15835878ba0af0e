/* Tells a network's caller how far its call has come. */
#ifndef TILEWRIGHT_PROGRESS_H
#define TILEWRIGHT_PROGRESS_H

#include "runtime/types.h"

/* A network has hundreds of calls of this, which would be slow to compile if they were inlined. */
__attribute__((noinline, unused)) static tw_status tw_report(const tw_context *context, double done) {
    return context->progress != NULL && context->progress(context->user, done) != 0 ? TW_CANCELLED : TW_OK;
}

#endif
