/* Feeds the network `net`, of tests/python/test_network_streams.py, as an audio callback would.
 *
 *     stream_caller THREADS
 *
 * While it pushes, the kernel ends it at any system call, and the test's wrappers at any call into libc that
 * is more than a copy or pthread_self. It exits with 0 if the pieces are the whole network's result. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net.h"

enum { LENGTH = 60000, LONGEST_PIECE = 30000, CANNOT_FILTER = 77 };

int is_pushing;

static float x[LENGTH], gain[] = {2}, whole[LENGTH], joined[LENGTH], halved[LENGTH / 2];
static float piece[net_OUTPUT_1_MOST(LONGEST_PIECE)], other[net_OUTPUT_2_MOST(LONGEST_PIECE)];

static void require(int holds) {
    if (!holds) {
        _exit(1);
    }
}

static void *allocated(size_t bytes) {
    return aligned_alloc(TW_PACKED_ALIGNMENT, (bytes / TW_PACKED_ALIGNMENT + 1) * TW_PACKED_ALIGNMENT);
}

static void forbid_system_calls(void) {
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const struct sock_fprog filter = {sizeof only_exit / sizeof *only_exit, only_exit};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        _exit(CANNOT_FILTER);
    }
}

int main(int argc, char **argv) {
    const tw_context context = {.size = sizeof context, .threads = (int)strtol(argv[argc - 1], NULL, 10)};
    const tw_context alone = {.size = sizeof alone, .threads = 1};
    const net_shape shape = {.batch = 1, .width = LENGTH};
    static char weights[1 << 16];
    const size_t bytes = fread(weights, 1, sizeof weights, stdin);
    void *packed = allocated(net_packed_size(NULL));
    void *state = allocated(net_stream_state_size(&shape));
    void *workspace = allocated(net_stream_workspace_size(&shape, &context));
    void *whole_workspace = allocated(net_workspace_size(&shape, &alone));
    require(net_pack(NULL, weights, bytes, packed, &alone) == TW_OK);
    for (int i = 0; i < LENGTH; ++i) {
        x[i] = (float)(i * 37 % 101) / 50 - 1;
    }
    require(net_stream_start(&shape, state, gain, packed, workspace, &alone) == TW_OK);

    is_pushing = 1;
    forbid_system_calls();
    int64_t given = 0;
    int64_t lengths[2];
    for (int64_t fed = 0, length = 0; fed <= LENGTH; fed += length) {
        length = fed < 10 ? 1 : fed < LENGTH - LONGEST_PIECE ? fed : LENGTH - fed;
        if (fed < LENGTH) {
            require(net_stream_push(state, length, x + fed, x + fed, packed, workspace, piece, other, lengths,
                                    &context) == TW_OK);
            require(lengths[0] <= net_OUTPUT_1_MOST(length) &&
                    fed + length - given - lengths[0] <= net_OUTPUT_1_DELAY);
        } else {
            require(net_stream_finish(state, packed, workspace, piece, other, lengths, &context) == TW_OK);
            length = 1;
        }
        for (int64_t i = 0; i < lengths[0]; ++i) {
            joined[given++] = piece[i];
        }
    }
    require(net_stream_push(state, 1, x, x, packed, workspace, piece, other, lengths, &context) ==
            TW_BAD_STREAM);
    is_pushing = 0;

    require(given == LENGTH &&
            net(&shape, x, x, gain, packed, whole_workspace, whole, halved, &alone) == TW_OK);
    for (int i = 0; i < LENGTH; ++i) {
        require(fabsf(joined[i] - whole[i]) < 1e-4F);
    }
    _exit(0);
}
