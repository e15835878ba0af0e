/* Pads an image, blurs it, and doubles its size. */
#include <stdio.h>
#include <stdlib.h>

#include "border.h"
#include "filters.h"

static void require(tw_status status) {
    if (status != TW_OK) {
        fprintf(stderr, "a kernel failed: %s\n", filters_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static double mean(const float *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; ++i) {
        sum += values[i];
    }
    return sum / (double)count;
}

/* Lends the kernels this program's threads, so that they start none of their own. */
static void parallel_for(void *user, int count, void (*task)(void *closure, int index), void *closure) {
    (void)user;
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (int index = 0; index < count; ++index) {
        task(closure, index);
    }
}

int main(void) {
    const tw_context context = {.size = sizeof context, .parallel_for = parallel_for};

    /* Weights are packed once, and then serve any number of calls. */
    const float blur[filters_blur_WEIGHT_ELEMENTS] = {0, 0.125F, 0, 0.125F, 0.5F, 0.125F, 0, 0.125F, 0};
    const float enlarge[filters_enlarge_WEIGHT_ELEMENTS] = {1, 1, 1, 1};
    void *packed_blur = aligned_alloc(TW_PACKED_ALIGNMENT, filters_blur_packed_size());
    void *packed_enlarge = aligned_alloc(TW_PACKED_ALIGNMENT, filters_enlarge_packed_size());
    require(filters_blur_pack(blur, NULL, packed_blur, &context));
    require(filters_enlarge_pack(enlarge, NULL, packed_enlarge, &context));

    float image[border_INPUT_ELEMENTS];
    float padded[border_OUTPUT_ELEMENTS];
    float blurred[filters_blur_OUTPUT_ELEMENTS];
    float large[filters_enlarge_OUTPUT_ELEMENTS];
    for (size_t i = 0; i < border_INPUT_ELEMENTS; ++i) {
        image[i] = (float)i;
    }
    require(border(image, padded, &context));
    require(filters_blur(padded, packed_blur, blurred, &context));
    require(filters_enlarge(blurred, packed_enlarge, large, &context));

    printf("8x8 became 16x16, and its mean of %g became %g\n", mean(image, border_INPUT_ELEMENTS),
           mean(large, filters_enlarge_OUTPUT_ELEMENTS));
    free(packed_blur);
    free(packed_enlarge);
    return EXIT_SUCCESS;
}
