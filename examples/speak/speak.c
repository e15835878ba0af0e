/* Speaks with a Piper voice, from a program that needs only libc.
 *
 *     hf download rhasspy/piper-voices en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx --local-dir .
 *     tilewright build --model en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx --name voice
 *     cc speak.c libvoice.a -lpthread -lm -o speak
 *     ./speak voice.safetensors 22050 hello.wav < hello.txt
 *
 * The input is phoneme ids, with blanks between them. The JSON file beside a voice has its sample rate, and
 * the id of each phoneme. A sentence starts with 1 and ends with 2, and has a 0 between any two ids. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "voice.h"

enum { MOST_PHONEMES = 4096 };

typedef struct sound {
    float *samples;
    int64_t count;
} sound;

static void require(int holds, const char *subject, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "speak: %s: %s\n", subject, complaint);
        exit(1);
    }
}

static void *allocated(size_t bytes) {
    void *memory =
        aligned_alloc(TW_PACKED_ALIGNMENT, (bytes / TW_PACKED_ALIGNMENT + 1) * TW_PACKED_ALIGNMENT);
    require(memory != NULL, "memory", "there is too little");
    return memory;
}

static void *packed_weights(const char *path) {
    FILE *file = fopen(path, "rb");
    const long bytes = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    require(bytes >= 0 && fseek(file, 0, SEEK_SET) == 0, path, "it cannot be opened");
    void *weights = allocated((size_t)bytes);
    require(fread(weights, 1, (size_t)bytes, file) == (size_t)bytes, path, "it cannot be read");
    fclose(file);

    void *packed = allocated(voice_packed_size(NULL));
    const tw_status status = voice_pack(NULL, weights, (size_t)bytes, packed, NULL);
    require(status == TW_OK, path, voice_status_text(status));
    free(weights);
    return packed;
}

/* Only the voice knows how long it will speak. If the room that we give it is too little, it says what it
 * needs, and we call it again. */
static sound spoken(const void *packed, const int64_t *phonemes, int64_t count) {
    const float scales[] = {0.667F, 1, 0.333F}; /* The sound's noise, the length, and the durations' noise. */
    voice_found found = {.shape = {.batch = 1, .channels = count}}; /* The phonemes are axis 1. */
    tw_status status = TW_NEEDS_MORE;
    float *samples = NULL;
    while (status == TW_NEEDS_MORE) {
        const voice_shape shape = found.shape;
        int64_t most[4];
        status = voice_output_shape(&shape, most);
        require(status == TW_OK, "the phonemes", voice_status_text(status));

        free(samples);
        samples = allocated((size_t)most[3] * sizeof *samples);
        void *workspace = allocated(voice_workspace_size(&shape, NULL));
        status = voice(&shape, phonemes, &count, scales, packed, workspace, samples, &found, NULL);
        free(workspace);
    }
    require(status == TW_OK, "the phonemes", voice_status_text(status));
    return (sound){samples, found.output[3]};
}

static void put_number(FILE *file, int64_t number, int bytes) {
    for (int i = 0; i < bytes; ++i) {
        fputc((int)((uint64_t)number >> 8 * i & 255), file);
    }
}

/* The file has one channel of 16-bit samples. */
static void write_wav(const char *path, sound speech, int64_t rate) {
    FILE *file = fopen(path, "wb");
    require(file != NULL, path, "it cannot be made");
    fputs("RIFF", file);
    put_number(file, 36 + 2 * speech.count, 4);
    fputs("WAVEfmt ", file);
    const int64_t format[][2] = {{16, 4}, {1, 2}, {1, 2}, {rate, 4}, {2 * rate, 4}, {2, 2}, {16, 2}};
    for (size_t i = 0; i < sizeof format / sizeof *format; ++i) {
        put_number(file, format[i][0], (int)format[i][1]);
    }
    fputs("data", file);
    put_number(file, 2 * speech.count, 4);
    for (int64_t i = 0; i < speech.count; ++i) {
        const float sample = speech.samples[i];
        put_number(file, (int64_t)(32767 * (sample > 1 ? 1 : sample > -1 ? sample : -1)), 2);
    }
    require(!ferror(file) && fclose(file) == 0, path, "it cannot be written");
}

int main(int argc, char **argv) {
    const long rate = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    require(rate > 0, "usage", "speak voice.safetensors SAMPLE_RATE OUT.wav < PHONEME_IDS");

    static int64_t phonemes[MOST_PHONEMES + 1];
    int64_t count = 0;
    while (count <= MOST_PHONEMES && scanf("%" SCNd64, &phonemes[count]) == 1) {
        ++count;
    }
    require(count <= MOST_PHONEMES, "the input", "it is too long for one sentence");
    require(count > 0 && feof(stdin), "the input", "it must be whole numbers, with blanks between them");

    write_wav(argv[3], spoken(packed_weights(argv[1]), phonemes, count), rate);
    return 0;
}
