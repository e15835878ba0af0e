/* Shows which pixels a small classifier's answer depends on. One call gives the scores and their gradient.
 *
 *     python train.py
 *     tilewright build --model saliency.network --name net
 *     cc saliency.c libnet.a -lpthread -lm -o saliency
 *     ./saliency net.safetensors < picture.txt
 *
 * The picture is 24 x 24 numbers. The map has a digit for each, from 1 to 9, and a dot for one that hardly
 * counts. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

enum { SIDE = 24, MOST_WEIGHT_BYTES = 1 << 16 };

static void require(int holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "saliency: %s\n", complaint);
        exit(1);
    }
}

static void *packed_weights(const char *path) {
    static char content[MOST_WEIGHT_BYTES];
    FILE *file = fopen(path, "rb");
    require(file != NULL, "the weights file cannot be opened");
    const size_t bytes = fread(content, 1, sizeof content, file);
    fclose(file);
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, net_packed_size());
    require(net_pack(content, bytes, packed, NULL) == TW_OK,
            "the weights could not be packed for this network");
    return packed;
}

static void show(const float *map) {
    float most = 0;
    for (int i = 0; i < SIDE * SIDE; ++i) {
        most = map[i] > most ? map[i] : most;
    }
    for (int i = 0; i < SIDE * SIDE; ++i) {
        const float level = 9 * map[i] / most;
        printf("%c%c", ".123456789"[level > 0 ? (int)(level + 0.5F) : 0], i % SIDE == SIDE - 1 ? '\n' : ' ');
    }
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: saliency net.safetensors < picture.txt");
    float picture[net_INPUT_ELEMENTS];
    for (int i = 0; i < SIDE * SIDE; ++i) {
        require(scanf("%f", &picture[i]) == 1, "the picture must be 24 x 24 numbers");
    }

    void *packed = packed_weights(argv[1]);
    void *workspace = aligned_alloc(TW_PACKED_ALIGNMENT, net_workspace_size(NULL));
    float scores[net_OUTPUT_1_ELEMENTS];
    float map[net_OUTPUT_2_ELEMENTS];
    require(net(picture, packed, workspace, scores, map, NULL) == TW_OK, "the network failed");
    free(workspace);
    free(packed);

    puts(scores[0] > scores[1] ? "a cross" : "a ring");
    show(map);
    return 0;
}
