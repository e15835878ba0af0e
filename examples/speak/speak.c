/* Speaks with a Piper voice, from a program that needs only libc.
 *
 *     MODEL=en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx
 *     hf download rhasspy/piper-voices $MODEL --local-dir .
 *     tilewright build --model $MODEL --to /Mul_7_output_0 --name voice
 *     tilewright build --model $MODEL --from /Mul_7_output_0 --stream --name decoder
 *     cc speak.c libvoice.a libdecoder.a -lpthread -lm -o speak
 *     ./speak voice.safetensors decoder.safetensors 22050 < hello.txt > hello.wav
 *
 * The voice turns a whole sentence into frames, which is quick. Most of the work is the decoder's, which
 * turns those into sound. It runs as a stream, so a player at the end of a pipe can start before it is done.
 *
 * The input is phoneme ids, with blanks between them. The JSON file beside a voice has its sample rate, and
 * the id of each phoneme. A sentence starts with 1 and ends with 2, and has a 0 between any two ids. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decoder.h"
#include "voice.h"

enum { MOST_PHONEMES = 4096, CHANNELS = 192, PIECE_FRAMES = 32 };

typedef struct frames {
    float *values; /* Each channel has all its frames together. */
    int64_t count;
} frames;

static void require(int holds, const char *subject, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "speak: %s: %s\n", subject, complaint);
        exit(1);
    }
}

static void require_ok(tw_status status, const char *subject) {
    require(status == TW_OK, subject, voice_status_text(status));
}

static void *allocated(size_t bytes) {
    void *memory =
        aligned_alloc(TW_PACKED_ALIGNMENT, (bytes / TW_PACKED_ALIGNMENT + 1) * TW_PACKED_ALIGNMENT);
    require(memory != NULL, "memory", "there is too little");
    return memory;
}

static void *contents_of(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    const long end = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    require(end >= 0 && fseek(file, 0, SEEK_SET) == 0, path, "it cannot be opened");
    *bytes = (size_t)end;
    void *contents = allocated(*bytes);
    require(fread(contents, 1, *bytes, file) == *bytes, path, "it cannot be read");
    fclose(file);
    return contents;
}

static void *packed_voice(const char *path) {
    size_t bytes = 0;
    void *weights = contents_of(path, &bytes);
    void *packed = allocated(voice_packed_size(NULL));
    require_ok(voice_pack(NULL, weights, bytes, packed, NULL), path);
    free(weights);
    return packed;
}

static void *packed_decoder(const char *path) {
    size_t bytes = 0;
    void *weights = contents_of(path, &bytes);
    void *packed = allocated(decoder_packed_size(NULL));
    require_ok(decoder_pack(NULL, weights, bytes, packed, NULL), path);
    free(weights);
    return packed;
}

/* Only the voice knows how long it will speak. If the room that we give it is too little, it says what it
 * needs, and we call it again. */
static frames frames_for(const void *packed, const int64_t *phonemes, int64_t count) {
    const float scales[] = {0.667F, 1, 0.333F}; /* The sound's noise, the length, and the durations' noise. */
    voice_found found = {.shape = {.batch = 1, .channels = count}}; /* The phonemes are axis 1. */
    tw_status status = TW_NEEDS_MORE;
    float *values = NULL;
    while (status == TW_NEEDS_MORE) {
        const voice_shape shape = found.shape;
        int64_t most[3];
        require_ok(voice_output_shape(&shape, most), "the phonemes");
        require(most[1] == CHANNELS, "the voice", "its frames have another number of channels");

        free(values);
        values = allocated((size_t)(most[1] * most[2]) * sizeof *values);
        void *workspace = allocated(voice_workspace_size(&shape, NULL));
        status = voice(&shape, phonemes, &count, scales, packed, workspace, values, &found, NULL);
        free(workspace);
    }
    require_ok(status, "the phonemes");
    return (frames){values, found.output[2]};
}

static void put_number(int64_t number, int bytes) {
    for (int i = 0; i < bytes; ++i) {
        putchar((int)((uint64_t)number >> 8 * i & 255));
    }
}

/* The file has one channel of 16-bit samples. */
static void put_wav_header(int64_t samples, int64_t rate) {
    fputs("RIFF", stdout);
    put_number(36 + 2 * samples, 4);
    fputs("WAVEfmt ", stdout);
    const int64_t format[][2] = {{16, 4}, {1, 2}, {1, 2}, {rate, 4}, {2 * rate, 4}, {2, 2}, {16, 2}};
    for (size_t i = 0; i < sizeof format / sizeof *format; ++i) {
        put_number(format[i][0], (int)format[i][1]);
    }
    fputs("data", stdout);
    put_number(2 * samples, 4);
}

static void put_samples(const float *samples, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
        put_number((int64_t)(32767 * (samples[i] > 1 ? 1 : samples[i] > -1 ? samples[i] : -1)), 2);
    }
    require(fflush(stdout) == 0, "the output", "it cannot be written");
}

static void speak(const void *packed, frames all, int64_t rate) {
    const decoder_shape shape = {.batch = 1, .width = all.count};
    int64_t extents[4];
    require_ok(decoder_output_shape(&shape, extents), "the frames");
    put_wav_header(extents[decoder_OUTPUT_TIME_AXIS], rate);

    static float piece[CHANNELS * PIECE_FRAMES];
    static float samples[decoder_OUTPUT_MOST(PIECE_FRAMES) + decoder_OUTPUT_DELAY];
    int64_t count = 0;
    void *state = allocated(decoder_stream_state_size(&shape));
    void *workspace = allocated(decoder_stream_workspace_size(&shape, NULL));
    require_ok(decoder_stream_start(&shape, state, packed, workspace, NULL), "the decoder");
    for (int64_t start = 0; start < all.count; start += PIECE_FRAMES) {
        const int64_t length = all.count - start < PIECE_FRAMES ? all.count - start : PIECE_FRAMES;
        for (int channel = 0; channel < CHANNELS; ++channel) {
            memcpy(&piece[channel * length], &all.values[channel * all.count + start],
                   (size_t)length * sizeof *piece);
        }
        require_ok(decoder_stream_push(state, length, piece, packed, workspace, samples, &count, NULL),
                   "the decoder");
        put_samples(samples, count);
    }
    require_ok(decoder_stream_finish(state, packed, workspace, samples, &count, NULL), "the decoder");
    put_samples(samples, count);
    free(workspace);
    free(state);
}

int main(int argc, char **argv) {
    const long rate = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    require(rate > 0, "usage",
            "speak voice.safetensors decoder.safetensors SAMPLE_RATE < PHONEME_IDS > OUT.wav");

    static int64_t phonemes[MOST_PHONEMES + 1];
    int64_t count = 0;
    while (count <= MOST_PHONEMES && scanf("%" SCNd64, &phonemes[count]) == 1) {
        ++count;
    }
    require(count <= MOST_PHONEMES, "the input", "it is too long for one sentence");
    require(count > 0 && feof(stdin), "the input", "it must be whole numbers, with blanks between them");

    speak(packed_decoder(argv[2]), frames_for(packed_voice(argv[1]), phonemes, count), rate);
    return 0;
}
