/* Holds the library of tests/compiler/network_test.cpp to its contract. It is linked with --wrap for the
 * allocators. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define EXPECT(truth) ((truth) ? (void)0 : (printf("line %d: %s\n", __LINE__, #truth), exit(1)))

enum { CALLERS = 6 };

static _Atomic int allocations;
void *__real_malloc(size_t), *__real_aligned_alloc(size_t, size_t);
void *__wrap_malloc(size_t bytes) {
    return ++allocations, __real_malloc(bytes);
}
void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return ++allocations, __real_aligned_alloc(alignment, bytes);
}

static float input[net_INPUT_ELEMENTS], expected[net_OUTPUT_ELEMENTS];
static char *packed;

/* The file starts at an odd address. */
static char *read_weights(const char *path, size_t *bytes) {
    char *content = malloc(1 << 20);
    FILE *file = fopen(path, "rb");
    *bytes = fread(content + 1, 1, (1 << 20) - 1, file);
    fclose(file);
    return content + 1;
}

static char *workspace_for(const tw_context *context) {
    const size_t bytes = net_workspace_size(context);
    return memset(aligned_alloc(64, bytes), 0xff, bytes);
}

static void backwards(void *user, int count, void (*task)(void *, int), void *closure) {
    EXPECT(count <= *(int *)user);
    while (count-- > 0) {
        task(closure, count);
    }
}

static void *call_often(void *context) {
    char *workspace = workspace_for(context);
    float *output = malloc(sizeof expected);
    for (int i = 0; i < 5; ++i) {
        EXPECT(net(input, packed, workspace, output, context) == TW_OK);
        EXPECT(memcmp(output, expected, sizeof expected) == 0);
    }
    return NULL;
}

int main(void) {
    size_t bytes, other_bytes;
    char *weights = read_weights("net.safetensors", &bytes);
    char *other = read_weights("other.safetensors", &other_bytes);
    char *workspace = workspace_for(NULL);
    packed = memset(aligned_alloc(64, net_packed_size()), 0, net_packed_size());
    for (size_t i = 0; i < net_INPUT_ELEMENTS; ++i) {
        input[i] = sinf((float)i);
    }

    EXPECT(other_bytes == bytes);
    EXPECT(net_pack(other, bytes, packed, NULL) == TW_WRONG_WEIGHTS);
    EXPECT(net_pack(weights, bytes - 1, packed, NULL) == TW_WRONG_WEIGHTS);
    EXPECT(net_pack(weights, 0, packed, NULL) == TW_WRONG_WEIGHTS);
    EXPECT(net_pack(NULL, bytes, packed, NULL) == TW_NULL_ARGUMENT);
    EXPECT(net_pack(weights, bytes, packed + 4, NULL) == TW_MISALIGNED);
    EXPECT(net(input, packed, workspace, expected, NULL) == TW_WRONG_PACKED);
    EXPECT(net_pack(weights, bytes, packed, NULL) == TW_OK);
    memset(weights, 0xff, bytes);

    const tw_context negative = {.threads = -1};
    EXPECT(net_workspace_size(&negative) == 0);
    EXPECT(net(input, packed, workspace, expected, &negative) == TW_INVALID_CONTEXT);
    EXPECT(net(NULL, packed, workspace, expected, NULL) == TW_NULL_ARGUMENT);
    EXPECT(net(input, packed, NULL, expected, NULL) == TW_NULL_ARGUMENT);
    EXPECT(net(input, packed, workspace + 4, expected, NULL) == TW_MISALIGNED);

    /* A NaN sends a Winograd kernel through its other pass, whose scratch must be there too. */
    const int before = allocations;
    input[0] = NAN;
    EXPECT(net(input, packed, workspace, expected, NULL) == TW_OK && isnan(expected[0]));
    input[0] = 0;
    EXPECT(net(input, packed, workspace, expected, NULL) == TW_OK && isfinite(expected[0]));
    EXPECT(allocations == before);

    const size_t usual = net_workspace_size(NULL);
    setenv("TILEWRIGHT_NUM_THREADS", "77", 1);
    EXPECT(net_workspace_size(NULL) == usual);

    int three = 3;
    tw_context contexts[] = {
        {0}, {.threads = 1}, {.threads = three, .user = &three, .parallel_for = backwards}};
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; ++i) {
        pthread_create(&callers[i], NULL, call_often, &contexts[i % 3]);
    }
    for (int i = 0; i < CALLERS; ++i) {
        pthread_join(callers[i], NULL);
    }
    return 0;
}
