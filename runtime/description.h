/* What a network's library can say about itself: its model's metadata, and why a shape does not work. */
#ifndef TILEWRIGHT_DESCRIPTION_H
#define TILEWRIGHT_DESCRIPTION_H

#include <stdio.h>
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
    long long first, second;
} tw_fault;

/* A large network has thousands of calls of this, which would be slow to compile if they were inlined. */
__attribute__((noinline, cold, unused)) static tw_status tw_note_fault(tw_fault *fault, tw_status status,
                                                                       const char *subject, const char *need,
                                                                       int64_t first, int64_t second) {
    if (fault != NULL) {
        *fault = (tw_fault){subject, need, first, second};
    }
    return status;
}

/* Appends the fault to the string in `text`, as far as there is room. */
static inline void tw_append_fault(char *text, size_t bytes, tw_status status, tw_fault fault) {
    char need[128];
    snprintf(need, sizeof need, fault.need, fault.first, fault.second);
    /* The text of TW_BAD_SIZE is so general that it would add nothing. */
    const int says_status = status != TW_BAD_SIZE;
    const size_t used = strlen(text);
    snprintf(text + used, bytes - used, "%s%s%s%s%s", says_status ? tw_status_text(status) : "",
             says_status ? "; " : "", fault.subject, *need != 0 ? " " : "", need);
}

#endif
