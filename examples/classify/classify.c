/* Names what a picture shows, with a ResNet-18 that needs only libc.
 *
 *     python export.py
 *     tilewright build --model model.onnx --name resnet
 *     cc classify.c libresnet.a -lpthread -lm -o classify
 *     ./classify resnet.safetensors labels.txt cat.ppm
 *
 * The picture is a binary PPM, which `convert cat.jpg cat.ppm` or `djpeg cat.jpg > cat.ppm` writes. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "resnet.h"

enum { SIDE = 224, SHOWN = 3, LARGEST_SIDE = 1 << 15 };

typedef struct picture {
    long width, height;
    const unsigned char *pixels; /* Red, green and blue, row by row. */
} picture;

static void require(int holds, const char *subject, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "classify: %s %s\n", subject, complaint);
        exit(1);
    }
}

/* The content is followed by a zero. */
static char *read_file(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    const long length = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    require(length >= 0 && fseek(file, 0, SEEK_SET) == 0, path, "cannot be opened");
    *bytes = (size_t)length;
    char *content = calloc(*bytes + 1, 1);
    require(content != NULL && fread(content, 1, *bytes, file) == *bytes, path, "cannot be read");
    fclose(file);
    return content;
}

static long next_number(char **text) {
    while (isspace((unsigned char)**text) || **text == '#') {
        *text += **text == '#' ? strcspn(*text, "\n") : 1;
    }
    return strtol(*text, text, 10);
}

static picture read_picture(const char *path) {
    size_t bytes = 0;
    char *content = read_file(path, &bytes);
    require(strncmp(content, "P6", 2) == 0, path, "is not a binary PPM");
    char *text = content + 2;
    const long width = next_number(&text);
    const long height = next_number(&text);
    require(width > 0 && width <= LARGEST_SIDE && height > 0 && height <= LARGEST_SIDE, path,
            "has a bad size");
    require(next_number(&text) == 255, path, "does not have 8 bits for each colour");
    require(content + bytes - text > 3 * width * height, path, "is cut short");
    return (picture){width, height, (unsigned char *)text + 1};
}

/* Averages the picture's middle square down to the network's size, and scales it as in training. */
static void prepare(picture from, float input[3][SIDE][SIDE]) {
    const float mean[] = {0.485F, 0.456F, 0.406F};
    const float deviation[] = {0.229F, 0.224F, 0.225F};
    const long side = from.width < from.height ? from.width : from.height;
    const unsigned char *corner =
        from.pixels + 3 * ((from.height - side) / 2 * from.width + (from.width - side) / 2);
    for (int colour = 0; colour < 3; ++colour) {
        for (long y = 0; y < SIDE; ++y) {
            for (long x = 0; x < SIDE; ++x) {
                float sum = 0;
                float count = 0;
                for (long row = y * side / SIDE; row * SIDE < (y + 1) * side; ++row) {
                    for (long column = x * side / SIDE; column * SIDE < (x + 1) * side; ++column) {
                        sum += (float)corner[3 * (row * from.width + column) + colour];
                        count += 1;
                    }
                }
                input[colour][y][x] = (sum / count / 255 - mean[colour]) / deviation[colour];
            }
        }
    }
}

/* `labels` has a line for each class. */
static void show_likeliest(float *chances, const char *labels) {
    for (int shown = 0; shown < SHOWN; ++shown) {
        size_t best = 0;
        for (size_t i = 0; i < resnet_OUTPUT_ELEMENTS; ++i) {
            best = chances[i] > chances[best] ? i : best;
        }
        const char *label = labels;
        for (size_t line = 0; line < best && strchr(label, '\n') != NULL; ++line) {
            label = strchr(label, '\n') + 1;
        }
        printf("%5.1f%%  %.*s\n", 100 * chances[best], (int)strcspn(label, "\r\n"), label);
        chances[best] = -1;
    }
}

int main(int argc, char **argv) {
    require(argc == 4, "usage:", "classify resnet.safetensors labels.txt PICTURE.ppm");
    static float input[3][SIDE][SIDE];
    static float chances[resnet_OUTPUT_ELEMENTS];
    prepare(read_picture(argv[3]), input);

    size_t bytes = 0;
    void *weights = read_file(argv[1], &bytes);
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, resnet_packed_size());
    require(resnet_pack(weights, bytes, packed, NULL) == TW_OK, argv[1],
            "could not be packed for this network");
    free(weights);

    void *workspace = aligned_alloc(TW_PACKED_ALIGNMENT, resnet_workspace_size(NULL));
    require(resnet(&input[0][0][0], packed, workspace, chances, NULL) == TW_OK, "the network", "failed");
    show_likeliest(chances, read_file(argv[2], &bytes));
    return 0;
}
