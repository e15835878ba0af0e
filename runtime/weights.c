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

static void decode(const tw_coded_weights *coded, char *file) {
    const uint8_t *code = (const uint8_t *)(file + coded->codes_start);
    float *value = (float *)(file + coded->start);
    const int sign = coded->are_signed ? 128 : 0;
    for (uint32_t i = 0; i < coded->runs; ++i) {
        const float *entry = (const float *)(file + coded->table_start) + (size_t)(i % coded->entries) * 2;
        for (uint32_t j = 0; j < coded->run; ++j) {
            *value++ = ((float)((*code++ ^ sign) - sign) - entry[1]) * entry[0];
        }
    }
}

/* A file that was linked in as an array of bytes may lie at any address, and any file may have weights to
   decode. */
static tw_status pack_a_copy(const tw_weights_file *expected, const void *weights, void *packed,
                             const tw_context *context) {
    const uint64_t bytes = (expected->decoded_bytes / TW_MEMORY_ALIGNMENT + 1) * TW_MEMORY_ALIGNMENT;
    char *copy = (size_t)bytes == bytes ? tw_allocate((size_t)bytes) : NULL;
    if (copy == NULL) {
        return TW_OUT_OF_MEMORY;
    }
    memcpy(copy, weights, (size_t)expected->bytes);
    for (const tw_coded_weights *coded = expected->coded; coded->runs > 0; ++coded) {
        decode(coded, copy);
    }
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
        const int is_ready = (uintptr_t)weights % sizeof(float) == 0 && expected->coded->runs == 0;
        status = is_ready ? expected->pack(weights, packed, context)
                          : pack_a_copy(expected, weights, packed, context);
    }
    return status == TW_OK ? tw_write_stamp(packed, expected->stamp) : status;
}
