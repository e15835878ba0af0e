#ifndef TILEWRIGHT_TYPES_V1
#define TILEWRIGHT_TYPES_V1

#include <stddef.h>
#include <stdint.h>

/* Values never change. After any status but TW_OK, the output holds nothing of use. */
typedef enum tw_status {
    TW_OK = 0,
    TW_NULL_ARGUMENT = 1,   /* A tensor, the packed weights or a bias that the problem has is NULL. */
    TW_MISALIGNED = 2,      /* A tensor, the packed weights or a workspace is not aligned. */
    TW_INVALID_CONTEXT = 3, /* An impossible size or thread count, or a release with no allocate. */
    TW_OUT_OF_MEMORY = 4,
    TW_INTERNAL_ERROR = 5,
    TW_UNSUPPORTED_CPU = 6, /* This CPU lacks instructions that the kernel needs. */
    TW_WRONG_PACKED = 7, /* The weights were packed for another kernel, variant or window, or not at all. */
    /* The next five are of a shape given at run time. */
    TW_BAD_SIZE = 8,     /* A field is zero or negative, and may not be; or a network's sizes do not fit. */
    TW_BAD_CHANNELS = 9, /* The channels, the weight and the groups do not agree. */
    TW_BAD_PADDING = 10, /* It reaches further than its mode allows, or leaves no output. */
    TW_BAD_WINDOW = 11,  /* The kernel is larger than the padded input. */
    TW_TOO_LARGE = 12,
    TW_WRONG_WEIGHTS = 13, /* The weights file is cut short, or belongs to another network. */
    TW_BAD_INDEX = 14,     /* An index that comes from the data lies outside its axis. */
    TW_NEEDS_MORE = 15,    /* A size that comes from the data is more than the shape allows. */
    TW_OVER_LIMIT = 16,    /* Even in its thinnest bands, a network needs more memory than its limit. */
    TW_CANCELLED = 17,     /* The context's `progress` asked for that. */
    TW_BAD_STREAM = 18,    /* The stream has not been started, or has finished or failed. */
    TW_BAD_WEIGHT = 19,    /* A weight lies outside the problem's `weight_range`. */
    TW_STATUS_IS_INT_SIZED = 0x7fffffff
} tw_status;

#define TW_PACKED_ALIGNMENT 64

/* A zero field means the default, as does a NULL context. Fields are only ever appended. */
typedef struct tw_context {
    size_t size; /* sizeof(tw_context), as the caller was compiled. */
    int threads; /* The most threads that this call may use. */
    void *user;  /* Handed to each hook. */
    /* Calls task(closure, i) for each i in [0, count), in any order, and returns when all have returned. */
    void (*parallel_for)(void *user, int count, void (*task)(void *closure, int index), void *closure);
    /* Scratch memory. Both may be called from several threads at once. */
    void *(*allocate)(void *user, size_t bytes, size_t alignment);
    void (*release)(void *user, void *memory);
    int64_t seed; /* A network draws its random numbers from this. */
    /* A network calls this on the calling thread, with the share of its work that is done. To cancel the
     * call, return anything but zero. */
    int (*progress)(void *user, double done);
} tw_context;

#endif

/* This stands apart, since an older library's header may have given the types above. */
#ifndef TW_STREAM_END
#define TW_STREAM_END (-1) /* In the place of the length of a stream's next piece. */
#endif
