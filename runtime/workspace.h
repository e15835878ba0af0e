/* Serves a network's kernels their scratch from the caller's workspace, so that a call allocates nothing.
 *
 *     | the tensors | worker 0's scratch | worker 1's scratch | ...
 */
#ifndef TILEWRIGHT_WORKSPACE_H
#define TILEWRIGHT_WORKSPACE_H

#include "runtime/types.h"

/* The most that a block of scratch takes beyond the bytes that its pipeline asks for. */
enum { TW_BLOCK_OVERHEAD = 256 };

typedef struct tw_workspace {
    tw_context context; /* The one to give the kernels. */
    tw_context callers;
    char *scratch;
    size_t worker_bytes;
} tw_workspace;

/* `scratch_bytes` is for one worker. The size is zero if the context is not valid, or if it would be past
 * what this system can address. */
size_t tw_workspace_size(int64_t tensor_bytes, int64_t scratch_bytes, const tw_context *context);

/* The workspace must stay where it is while its context is in use. */
tw_status tw_open_workspace(tw_workspace *workspace, void *memory, int64_t tensor_bytes,
                            int64_t scratch_bytes, const tw_context *context);

#endif
