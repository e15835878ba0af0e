/* The words for each status. Libraries, the tool and the Python module all take them from here. */
#ifndef TILEWRIGHT_STATUS_H
#define TILEWRIGHT_STATUS_H

#include "runtime/types.h"

static inline const char *tw_status_text(tw_status status) {
    switch (status) {
    case TW_OK: return "the call succeeded";
    case TW_NULL_ARGUMENT: return "a pointer that the call needs is NULL";
    case TW_MISALIGNED: return "a tensor, the packed weights or the workspace is not aligned";
    case TW_INVALID_CONTEXT:
        return "the context has a bad size or number of threads, or a release with no allocate";
    case TW_OUT_OF_MEMORY: return "memory could not be allocated";
    case TW_INTERNAL_ERROR: return "Tilewright itself is at fault";
    case TW_UNSUPPORTED_CPU: return "this CPU lacks instructions that the library needs";
    case TW_WRONG_PACKED: return "the weights were packed for another kernel, CPU or window, or not at all";
    case TW_BAD_SIZE: return "a size is not positive, or the layers do not fit together at this shape";
    case TW_BAD_CHANNELS: return "the channels, the weight and the groups do not agree";
    case TW_BAD_PADDING: return "a padding reaches too far, or leaves no output";
    case TW_BAD_WINDOW: return "a window is larger than its padded input";
    case TW_TOO_LARGE: return "a tensor would be too large";
    case TW_WRONG_WEIGHTS: return "the weights file is cut short, or belongs to another network";
    case TW_BAD_INDEX: return "an index that comes from the data lies outside its axis";
    case TW_NEEDS_MORE: return "a size that comes from the data is more than the shape allows";
    case TW_OVER_LIMIT: return "the network needs more memory than its limit";
    case TW_CANCELLED: return "the call was cancelled";
    case TW_BAD_STREAM: return "the stream has not been started, or has finished or failed";
    case TW_BAD_WEIGHT: return "a weight lies outside the weight_range that the kernel was built for";
    case TW_STATUS_IS_INT_SIZED: break;
    }
    return "the status is not one that this library knows";
}

#endif
