#include "runtime/weights.h"

#include <string.h>

#include "runtime/call.h"
#include "runtime/os.h"

static uint64_t digest_of(const unsigned char *bytes, size_t count) {
    uint64_t digest = 0xcbf29ce484222325U;
    for (size_t i = 0; i < count; ++i) {
        digest = (digest ^ bytes[i]) * 0x100000001b3U;
    }
    return digest;
}

/* A file that was linked in as an array of bytes may lie at any address. */
static tw_status pack_a_copy(const tw_weights_file *expected, const void *weights, void *packed,
                             const tw_context *context) {
    char *copy = tw_allocate(((size_t)expected->bytes / TW_MEMORY_ALIGNMENT + 1) * TW_MEMORY_ALIGNMENT);
    if (copy == NULL) {
        return TW_OUT_OF_MEMORY;
    }
    memcpy(copy, weights, (size_t)expected->bytes);
    const tw_status status = expected->pack(copy, packed, context);
    tw_free(copy);
    return status;
}

tw_status tw_pack_weights(const tw_weights_file *expected, const void *weights, size_t bytes, void *packed,
                          const tw_context *context) {
    tw_context settings = {0};
    tw_status status = weights == NULL ? TW_NULL_ARGUMENT : tw_read_context(context, &settings);
    if (status == TW_OK &&
        (bytes != expected->bytes || digest_of(weights, expected->header_bytes) != expected->header_digest)) {
        status = TW_WRONG_WEIGHTS;
    }
    if (status == TW_OK) {
        status = tw_write_stamp(packed, 0);
    }
    if (status == TW_OK) {
        status = (uintptr_t)weights % sizeof(float) == 0 ? expected->pack(weights, packed, context)
                                                         : pack_a_copy(expected, weights, packed, context);
    }
    return status == TW_OK ? tw_write_stamp(packed, expected->stamp) : status;
}
