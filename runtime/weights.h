/* A network's weights file. Its library knows the one header that the file can have, so nothing is parsed. */
#ifndef TILEWRIGHT_WEIGHTS_H
#define TILEWRIGHT_WEIGHTS_H

#include "runtime/types.h"

/* Weights that the file holds as bytes, and that are packed from f32. The bytes fall into runs. Those take
   the table's entries in turn, over and over, and each entry is a scale and a zero point. */
typedef struct tw_coded_weights {
    uint64_t start, codes_start, table_start; /* The first lies past the end of the file. */
    uint32_t runs, run, entries, are_signed;
} tw_coded_weights;

typedef struct tw_weights_file {
    uint64_t bytes;
    size_t header_bytes;
    uint64_t header_digest; /* 64-bit FNV-1a. */
    uint64_t stamp;         /* It marks the packed weights as this network's. */
    /* Packs a file that is known to be the right one, and is aligned for floats. */
    tw_status (*pack)(const char *file, char *packed, const tw_context *context);
    uint64_t decoded_bytes;        /* Of the file and the weights that are decoded after it. */
    const tw_coded_weights *coded; /* The list ends with one that has no runs. */
} tw_weights_file;

tw_status tw_pack_weights(const tw_weights_file *expected, const void *weights, size_t bytes, void *packed,
                          const tw_context *context);

#endif
