/* A network's weights file. Its library knows the one header that the file can have, so nothing is parsed. */
#ifndef TILEWRIGHT_WEIGHTS_H
#define TILEWRIGHT_WEIGHTS_H

#include "runtime/types.h"

typedef struct tw_weights_file {
    uint64_t bytes;
    size_t header_bytes;
    uint64_t header_digest; /* 64-bit FNV-1a. */
    uint64_t stamp;         /* It marks the packed weights as this network's. */
    /* Packs a file that is known to be the right one, and is aligned for floats. */
    tw_status (*pack)(const char *file, char *packed, const tw_context *context);
} tw_weights_file;

tw_status tw_pack_weights(const tw_weights_file *expected, const void *weights, size_t bytes, void *packed,
                          const tw_context *context);

#endif
