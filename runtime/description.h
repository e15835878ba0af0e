/* What a network's library can say about itself: its model's metadata, and why a shape does not work. */
#ifndef TILEWRIGHT_DESCRIPTION_H
#define TILEWRIGHT_DESCRIPTION_H

#include <string.h>

#include "runtime/status.h"

/* The key comes first, and then the value. A list of entries ends with one whose key is NULL. */
typedef struct tw_entry {
    const char *texts[2];
    size_t bytes[2];
} tw_entry;

static inline const char *tw_find_value(const tw_entry *entry, const char *key, size_t *bytes) {
    while (entry->texts[0] != NULL &&
           (key == NULL || entry->bytes[0] != strlen(key) || strcmp(entry->texts[0], key) != 0)) {
        ++entry;
    }
    if (bytes != NULL) {
        *bytes = entry->bytes[1];
    }
    return entry->texts[1];
}

static inline int tw_copy_entry(const tw_entry *entry, const char *texts[2], size_t bytes[2]) {
    if (texts != NULL) {
        memcpy((void *)texts, (const void *)entry->texts, sizeof entry->texts);
    }
    if (bytes != NULL) {
        memcpy(bytes, entry->bytes, sizeof entry->bytes);
    }
    return entry->texts[0] != NULL;
}

/* A rule that a shape has broken. `need` is a format for the two numbers. */
typedef struct tw_fault {
    const char *subject, *need;
    int64_t numbers[2];
} tw_fault;

/* A large network has thousands of calls of this, which would be slow to compile if they were inlined. */
__attribute__((noinline, cold, unused)) static tw_status tw_note_fault(tw_fault *fault, tw_status status,
                                                                       const char *subject, const char *need,
                                                                       int64_t first, int64_t second) {
    if (fault != NULL) {
        *fault = (tw_fault){subject, need, {first, second}};
    }
    return status;
}

/* Appends to the string in `text`, as far as there is room. Unless `numbers` is NULL, each "%lld" stands for
 * the next of them. This avoids snprintf, which Windows' C libraries have under different names. */
static inline void tw_append(char *text, size_t bytes, const char *words, const int64_t *numbers) {
    size_t used = strlen(text);
    for (; *words != 0 && used + 1 < bytes; ++words) {
        if (numbers == NULL || strncmp(words, "%lld", 4) != 0) {
            text[used++] = *words;
            continue;
        }
        const int64_t number = *numbers++;
        char backwards[24];
        int count = 0;
        for (int64_t rest = number; count == 0 || rest != 0; rest /= 10) {
            backwards[count++] = (char)('0' + (number < 0 ? -(rest % 10) : rest % 10));
        }
        if (number < 0) {
            backwards[count++] = '-';
        }
        while (count > 0 && used + 1 < bytes) {
            text[used++] = backwards[--count];
        }
        words += 3;
    }
    text[used] = 0;
}

static inline void tw_append_fault(char *text, size_t bytes, tw_status status, tw_fault fault) {
    /* The text of TW_BAD_SIZE is so general that it would add nothing. */
    if (status != TW_BAD_SIZE) {
        tw_append(text, bytes, tw_status_text(status), NULL);
        tw_append(text, bytes, "; ", NULL);
    }
    tw_append(text, bytes, fault.subject, NULL);
    tw_append(text, bytes, *fault.need != 0 ? " " : "", NULL);
    tw_append(text, bytes, fault.need, fault.numbers);
}

#endif
