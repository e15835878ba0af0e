#include "runtime/scratch.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/os.h"

_Static_assert((int)TW_SCRATCH_ALIGNMENT == (int)TW_MEMORY_ALIGNMENT,
               "scratch comes straight from the system");

enum { BLOCKS = 16 }; /* No task of ours holds more blocks at once. */

struct tw_scratch {
    _Alignas(TW_SCRATCH_ALIGNMENT) _Atomic bool borrowed;
    struct {
        void *memory;
        size_t bytes;
        bool in_use;
    } blocks[BLOCKS];
};

static tw_scratch kept[TW_MOST_THREADS];

tw_scratch *tw_scratch_borrow(int thread) {
    for (int i = 0; i < TW_MOST_THREADS; ++i) {
        tw_scratch *scratch = &kept[(thread % TW_MOST_THREADS + i) % TW_MOST_THREADS];
        if (!atomic_exchange(&scratch->borrowed, true)) {
            return scratch;
        }
    }
    return NULL;
}

void tw_scratch_return(tw_scratch *scratch) {
    if (scratch != NULL) {
        scratch->borrowed = false;
    }
}

void *tw_scratch_allocate(tw_scratch *scratch, size_t bytes) {
    for (int i = 0; scratch != NULL && i < BLOCKS; ++i) {
        if (scratch->blocks[i].in_use) {
            continue;
        }
        if (scratch->blocks[i].bytes < bytes) {
            tw_free(scratch->blocks[i].memory);
            scratch->blocks[i].memory = tw_allocate(bytes);
            scratch->blocks[i].bytes = scratch->blocks[i].memory != NULL ? bytes : 0;
        }
        scratch->blocks[i].in_use = scratch->blocks[i].memory != NULL;
        return scratch->blocks[i].memory;
    }
    return tw_allocate(bytes);
}

void tw_scratch_release(tw_scratch *scratch, void *memory) {
    for (int i = 0; scratch != NULL && i < BLOCKS; ++i) {
        if (scratch->blocks[i].memory == memory) {
            scratch->blocks[i].in_use = false;
            return;
        }
    }
    tw_free(memory);
}

/* The freed blocks stay marked as borrowed, so any later call uses malloc. */
__attribute__((destructor)) static void free_kept_blocks(void) {
    for (int thread = 0; thread < TW_MOST_THREADS; ++thread) {
        if (!atomic_exchange(&kept[thread].borrowed, true)) {
            for (int i = 0; i < BLOCKS; ++i) {
                tw_free(kept[thread].blocks[i].memory);
            }
        }
    }
}
