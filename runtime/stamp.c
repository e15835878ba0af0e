#include <string.h>

#include "runtime/call.h"

static tw_status check_address(const void *packed) {
    return packed == NULL                                 ? TW_NULL_ARGUMENT
           : (uintptr_t)packed % TW_PACKED_ALIGNMENT != 0 ? TW_MISALIGNED
                                                          : TW_OK;
}

uint64_t tw_stamp_with(uint64_t stamp, int64_t number) {
    const uint64_t mixed = (stamp ^ (uint64_t)number) * 0x9e3779b97f4a7c15U;
    return mixed ^ (mixed >> 29);
}

tw_status tw_write_stamp(void *packed, uint64_t stamp) {
    const tw_status status = check_address(packed);
    if (status == TW_OK) {
        memset(packed, 0, TW_PACKED_ALIGNMENT);
        memcpy(packed, &stamp, sizeof stamp);
    }
    return status;
}

tw_status tw_check_stamp(const void *packed, uint64_t stamp) {
    const tw_status status = check_address(packed);
    return status == TW_OK && memcmp(packed, &stamp, sizeof stamp) != 0 ? TW_WRONG_PACKED : status;
}

/* The difference wraps around, so one test serves both ends and both types. */
tw_status tw_check_weights(const void *weights, int64_t count, int least, int most) {
    const uint8_t *bytes = weights;
    int is_outside = 0;
    for (int64_t i = 0; i < count; ++i) {
        is_outside |= (uint8_t)(bytes[i] - least) > most - least;
    }
    return is_outside ? TW_BAD_WEIGHT : TW_OK;
}
