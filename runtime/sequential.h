/* The sequential ops, which problem/ops/ describes. A kernel's wrapper passes types and flags as constants,
 * so the compiler keeps only the code that it needs. */
#ifndef TILEWRIGHT_SEQUENTIAL_H
#define TILEWRIGHT_SEQUENTIAL_H

#include <string.h>

#include "runtime/types.h"

#define TW_INLINE static inline __attribute__((always_inline))

/* An op that only moves elements takes any type of the right size. */
typedef enum tw_type {
    TW_U8 = 1,
    TW_TWO_BYTES = 2,
    TW_I32 = 4,
    TW_I64 = 8,
    TW_I8 = 16 + 1,
    TW_F32 = 16 + 4
} tw_type;

TW_INLINE size_t tw_bytes(tw_type type, int64_t elements) {
    return (size_t)elements * (type % 16);
}

TW_INLINE int64_t tw_whole_at(tw_type type, const void *tensor, int64_t i) {
    return type == TW_U8    ? ((const uint8_t *)tensor)[i]
           : type == TW_I8  ? ((const int8_t *)tensor)[i]
           : type == TW_I32 ? ((const int32_t *)tensor)[i]
                            : ((const int64_t *)tensor)[i];
}

/* It keeps the low bits. */
TW_INLINE void tw_store_whole(tw_type type, void *tensor, int64_t i, uint64_t bits) {
    if (type == TW_U8 || type == TW_I8) {
        ((uint8_t *)tensor)[i] = (uint8_t)bits;
    } else if (type == TW_I32) {
        ((uint32_t *)tensor)[i] = (uint32_t)bits;
    } else {
        ((uint64_t *)tensor)[i] = bits;
    }
}

/* A tensor with no elements may be NULL, which memcpy does not allow. */
TW_INLINE void tw_copy(tw_type type, void *to, int64_t at, const void *from, int64_t first, int64_t count) {
    if (count == 1) {
        memcpy((char *)to + tw_bytes(type, at), (const char *)from + tw_bytes(type, first),
               tw_bytes(type, 1));
    } else if (count > 0) {
        memcpy((char *)to + tw_bytes(type, at), (const char *)from + tw_bytes(type, first),
               tw_bytes(type, count));
    }
}

typedef enum tw_combine { TW_TAKE = -1, TW_REPLACE, TW_ADD, TW_MUL, TW_MAX, TW_MIN } tw_combine;

TW_INLINE void tw_combine_into(tw_type type, tw_combine how, void *to, int64_t at, const void *from,
                               int64_t i) {
    if (type == TW_F32) {
        const float a = ((float *)to)[at];
        const float b = ((const float *)from)[i];
        const int takes_b = __builtin_isnan(b) || (how == TW_MAX ? b > a : b < a);
        ((float *)to)[at] = how == TW_ADD ? a + b : how == TW_MUL ? a * b : takes_b ? b : a;
        return;
    }
    const int64_t a = tw_whole_at(type, to, at);
    const int64_t b = tw_whole_at(type, from, i);
    tw_store_whole(type, to, at,
                   how == TW_ADD   ? (uint64_t)a + (uint64_t)b
                   : how == TW_MUL ? (uint64_t)a * (uint64_t)b
                                   : (uint64_t)((how == TW_MAX ? b > a : b < a) ? b : a));
}

/* Both `take` and `put` visit the same pairs of an indexed element and one of the `outer` x N x `inner`
 * others. The first copies from the former to the latter, and the second combines the other way. */
TW_INLINE tw_status tw_index(tw_type type, tw_combine how, int rank, const int64_t *shape, tw_type index_type,
                             const int64_t *index_shape, const void *indices, const void *from, void *to) {
    const int64_t count = index_shape[1];
    const int64_t inner = shape[rank - 1];
    const int64_t runs = index_shape[2]; /* One index serves a whole row, or each element has its own. */
    const int64_t run = runs == 1 ? inner : 1;
    for (int64_t outer = 0, other = 0; outer < shape[0]; ++outer) {
        int64_t next = index_shape[0] == 1 ? 0 : outer * count * runs * (rank - 2);
        for (int64_t n = 0; n < count; ++n) {
            for (int64_t r = 0; r < runs; ++r, other += run) {
                int64_t place = outer;
                for (int axis = 1; axis < rank - 1; ++axis) {
                    const int64_t index = tw_whole_at(index_type, indices, next++);
                    if (index < -shape[axis] || index >= shape[axis]) {
                        return TW_BAD_INDEX;
                    }
                    place = place * shape[axis] + (index < 0 ? index + shape[axis] : index);
                }
                place = place * inner + r;
                if (how <= TW_REPLACE) {
                    tw_copy(type, to, how == TW_TAKE ? other : place, from, how == TW_TAKE ? place : other,
                            run);
                }
                for (int64_t i = 0; how > TW_REPLACE && i < run; ++i) {
                    tw_combine_into(type, how, to, place + i, from, other + i);
                }
            }
        }
    }
    return TW_OK;
}

/* One line of elements for `top_k` to search, and the heap of the best so far, whose root is the worst of
 * them. */
typedef struct tw_search {
    tw_type type;
    int largest;
    const void *line;
    int64_t *heap;
    int64_t stride; /* Of both. */
} tw_search;

/* An integer that orders the elements as their values do, with NaN above all and both zeros alike. */
TW_INLINE int64_t tw_rank(tw_search search, int64_t i) {
    if (search.type != TW_F32) {
        return tw_whole_at(search.type, search.line, i * search.stride);
    }
    int32_t bits = 0;
    tw_copy(TW_F32, &bits, 0, search.line, i * search.stride, 1);
    const int32_t magnitude = bits & INT32_MAX;
    return magnitude > 0x7f800000 ? INT32_MAX : bits < 0 ? -magnitude : magnitude;
}

TW_INLINE int tw_is_better(tw_search search, int64_t i, int64_t j) {
    const int64_t a = tw_rank(search, i);
    const int64_t b = tw_rank(search, j);
    return a == b ? i < j : search.largest ? a > b : a < b;
}

/* Puts `element` at the place `at` of a heap of `count`, or as far below that as it belongs. */
TW_INLINE void tw_sink(tw_search search, int64_t element, int64_t at, int64_t count) {
    int64_t *heap = search.heap;
    const int64_t stride = search.stride;
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && tw_is_better(search, heap[child * stride], heap[(child + 1) * stride]);
        if (!tw_is_better(search, element, heap[child * stride])) {
            break;
        }
        heap[at * stride] = heap[child * stride];
    }
    heap[at * stride] = element;
}

TW_INLINE tw_status tw_top_k(tw_type type, const int64_t *shape, int64_t k, int largest, const void *input,
                             void *output, int64_t *indices) {
    const int64_t inner = shape[2];
    for (int64_t line = 0; k > 0 && line < shape[0] * inner; ++line) {
        const int64_t first = line / inner * k * inner + line % inner;
        const tw_search search = {
            type, largest,
            (const char *)input + tw_bytes(type, line / inner * shape[1] * inner + line % inner),
            indices + first, inner};
        for (int64_t i = k - 1; i >= 0; --i) {
            tw_sink(search, i, i, k);
        }
        for (int64_t i = k; i < shape[1]; ++i) {
            if (tw_is_better(search, i, search.heap[0])) {
                tw_sink(search, i, 0, k);
            }
        }
        for (int64_t last = k - 1; last >= 0; --last) {
            const int64_t worst = search.heap[0];
            tw_sink(search, search.heap[last * inner], 0, last);
            search.heap[last * inner] = worst;
            tw_copy(type, output, first + last * inner, search.line, worst * inner, 1);
        }
    }
    return TW_OK;
}

TW_INLINE tw_status tw_finish_rows(int64_t *rows, int64_t found, int64_t room, int width, int64_t *count) {
    if (found < room) {
        memset(rows + found * width, 0, tw_bytes(TW_I64, (room - found) * width));
    }
    *count = found;
    return TW_OK;
}

TW_INLINE tw_status tw_nonzero(int rank, const int64_t *shape, int64_t elements, const uint8_t *input,
                               int64_t *output, int64_t *count) {
    int64_t found = 0;
    for (int64_t flat = 0; flat < elements; ++flat) {
        if (input[flat] != 0) {
            int64_t *row = output + found++ * rank;
            row[0] = flat;
            for (int axis = rank - 1; axis > 0; --axis) {
                row[axis] = row[0] % shape[axis];
                row[0] /= shape[axis];
            }
        }
    }
    return tw_finish_rows(output, found, elements, rank, count);
}

typedef struct tw_box {
    float low[2], high[2];
} tw_box;

TW_INLINE tw_box tw_box_of(const float *numbers, int centred) {
    tw_box box;
    for (int axis = 0; axis < 2; ++axis) {
        const float a = numbers[axis];
        const float b = numbers[axis + 2];
        box.low[axis] = centred ? a - b / 2 : a < b ? a : b;
        box.high[axis] = centred ? a + b / 2 : a < b ? b : a;
    }
    return box;
}

/* The areas pass through memory, so that no compiler fuses a product into the sum, and decides another way.
 */
TW_INLINE int tw_overlaps(tw_box a, tw_box b, float threshold) {
    float sides[2];
    for (int axis = 0; axis < 2; ++axis) {
        sides[axis] = (a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis]) -
                      (a.low[axis] > b.low[axis] ? a.low[axis] : b.low[axis]);
    }
    if (!((sides[0] > 0) & (sides[1] > 0))) {
        return 0;
    }
    const volatile float shared = sides[0] * sides[1];
    const volatile float first = (a.high[0] - a.low[0]) * (a.high[1] - a.low[1]);
    const volatile float second = (b.high[0] - b.low[0]) * (b.high[1] - b.low[1]);
    const float both = first + second - shared;
    return shared > 0 && both > 0 && shared / both > threshold;
}

TW_INLINE tw_status tw_suppress(const int64_t *shape, int64_t classes, int64_t most, int centred,
                                const float *input, const int64_t *order, const int64_t *candidates,
                                const float *threshold, int64_t *output, int64_t *count) {
    const int64_t boxes = shape[1];
    int64_t found = 0;
    for (int64_t set = 0; set < shape[0] * classes; ++set) {
        if (candidates[set] < 0 || candidates[set] > boxes) {
            return TW_BAD_INDEX;
        }
        const int64_t image = set / classes;
        const int64_t first = found;
        for (int64_t i = 0; i < candidates[set] && found - first < most; ++i) {
            const int64_t index = order[set * boxes + i];
            if (index < 0 || index >= boxes) {
                return TW_BAD_INDEX;
            }
            const float *own = input + 4 * image * boxes;
            const tw_box box = tw_box_of(own + 4 * index, centred);
            int64_t kept = first;
            while (kept < found &&
                   !tw_overlaps(box, tw_box_of(own + 4 * output[3 * kept + 2], centred), *threshold)) {
                ++kept;
            }
            if (kept == found) {
                memcpy(output + 3 * found++, (const int64_t[]){image, set % classes, index},
                       tw_bytes(TW_I64, 3));
            }
        }
    }
    return tw_finish_rows(output, found, shape[0] * classes * (most < boxes ? most : boxes), 3, count);
}

TW_INLINE tw_status tw_range(tw_type type, int64_t count, int64_t first, const void *input, void *output) {
    for (int64_t i = 0; i < count; ++i) {
        if (type == TW_F32) {
            const float *numbers = input;
            ((float *)output)[i] = (float)(numbers[0] + (double)(first + i) * numbers[1]);
        } else {
            tw_store_whole(type, output, i,
                           (uint64_t)tw_whole_at(type, input, 0) +
                               (uint64_t)(first + i) * (uint64_t)tw_whole_at(type, input, 1));
        }
    }
    return TW_OK;
}

/* An f32's sum is kept in f64, so that each result is rounded once. */
TW_INLINE tw_status tw_cumsum(tw_type type, const int64_t *shape, int exclusive, int reverse,
                              const void *input, void *output) {
    const int64_t inner = shape[2];
    for (int64_t line = 0; line < shape[0] * inner; ++line) {
        double real = 0;
        uint64_t whole = 0;
        for (int64_t i = 0; i < shape[1]; ++i) {
            const int64_t at =
                (line / inner * shape[1] + (reverse ? shape[1] - 1 - i : i)) * inner + line % inner;
            if (type == TW_F32) {
                const double before = real;
                real += ((const float *)input)[at];
                ((float *)output)[at] = (float)(exclusive ? before : real);
            } else {
                const uint64_t before = whole;
                whole += (uint64_t)tw_whole_at(type, input, at);
                tw_store_whole(type, output, at, exclusive ? before : whole);
            }
        }
    }
    return TW_OK;
}

/* This is the SplitMix64 generator of Steele, Lea and Flood, whose number i needs none of those before it. */
TW_INLINE uint64_t tw_split_mix(uint64_t seed, uint64_t i) {
    uint64_t bits = seed + (i + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

TW_INLINE tw_status tw_random(int64_t count, int64_t stream, const int64_t *seed, float *output) {
    const uint64_t own = tw_split_mix((uint64_t)*seed, (uint64_t)stream);
    for (int64_t i = 0; i < count; ++i) {
        output[i] = (float)(int32_t)(tw_split_mix(own, (uint64_t)i) >> 40) * 0x1p-24F;
    }
    return TW_OK;
}

#endif
