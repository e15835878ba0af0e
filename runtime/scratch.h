/* The default allocator. It keeps its blocks from task to task and from call to call, because malloc hands
 * blocks of this size back to the system, and faulting them in again can take longer than the kernel. */
#ifndef TILEWRIGHT_SCRATCH_H
#define TILEWRIGHT_SCRATCH_H

#include <stddef.h>

enum { TW_SCRATCH_ALIGNMENT = 64 };

/* One thread's blocks. NULL stands for none, and leaves everything to malloc. */
typedef struct tw_scratch tw_scratch;

/* The same `thread` gets the same blocks if they are free, and with them a warm cache. */
tw_scratch *tw_scratch_borrow(int thread);
void tw_scratch_return(tw_scratch *scratch);

/* `bytes` is a multiple of the alignment. */
void *tw_scratch_allocate(tw_scratch *scratch, size_t bytes);
void tw_scratch_release(tw_scratch *scratch, void *memory);

#endif
