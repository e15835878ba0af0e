/* WebAssembly cannot start a thread, or tell the time. So web/instance.mjs starts Workers that share this
 * memory, and each waits in `tw_lend_thread` until the pool wants it. */
#include <stdatomic.h>

#include "runtime/os.h"

enum { PAGE_BYTES = 65536, FOREVER = -1 };

__attribute__((import_module("env"), import_name("milliseconds"))) double tw_milliseconds(void);

static int cpus = 1;

void tw_set_cpus(int count) {
    cpus = tw_limited_threads(count);
}

int tw_usable_cpus(void) {
    return cpus;
}

const char *tw_setting(const char *name) {
    (void)name;
    return NULL;
}

/* The heap is a row of blocks, of which there are only ever a few dozen. The C library's allocator would not
 * be safe for threads that it did not start. */
typedef struct block {
    _Alignas(TW_MEMORY_ALIGNMENT) size_t bytes; /* With this header. */
    _Atomic bool in_use;
} block;

extern char __heap_base;
static uintptr_t heap_end;
static atomic_flag heap_lock = ATOMIC_FLAG_INIT;

/* Returns the start of the first run of free blocks that is long enough, or that ends the heap. */
static uintptr_t find_room(uint64_t bytes, uintptr_t *end) {
    uintptr_t start = ((uintptr_t)&__heap_base + sizeof(block) - 1) / sizeof(block) * sizeof(block);
    for (*end = start; *end < heap_end && *end - start < bytes;) {
        const block *next = (const block *)*end;
        *end += next->bytes;
        start = next->in_use ? *end : start;
    }
    return start;
}

static bool grow_to(uint64_t end) {
    const uint64_t pages = (end + PAGE_BYTES - 1) / PAGE_BYTES;
    const size_t present = __builtin_wasm_memory_size(0);
    return pages <= present || __builtin_wasm_memory_grow(0, (size_t)(pages - present)) != SIZE_MAX;
}

void *tw_allocate(size_t bytes) {
    while (atomic_flag_test_and_set(&heap_lock)) {
    }
    uintptr_t free_end = 0;
    const uintptr_t start = find_room((uint64_t)bytes + sizeof(block), &free_end);
    const uint64_t end = (uint64_t)start + sizeof(block) + bytes;
    block *taken = grow_to(end) ? (block *)start : NULL;
    if (taken != NULL) {
        *taken = (block){(size_t)(end - start), true};
        if (free_end >= heap_end) {
            heap_end = (uintptr_t)end;
        } else if (end < free_end) {
            *(block *)(uintptr_t)end = (block){(size_t)(free_end - end), false};
        }
    }
    atomic_flag_clear(&heap_lock);
    return taken != NULL ? taken + 1 : NULL;
}

void tw_free(void *memory) {
    if (memory != NULL) {
        ((block *)memory - 1)->in_use = false;
    }
}

uintptr_t tw_this_thread(void) {
    static _Thread_local char own;
    return (uintptr_t)&own;
}

int64_t tw_nanoseconds(void) {
    return (int64_t)(tw_milliseconds() * 1e6);
}

void tw_yield(void) {}

static void (*_Atomic wanted_routine)(void);

static bool is_wanted(void) {
    return wanted_routine != NULL;
}

void tw_lend_thread(void) {
    tw_sleep_until(is_wanted);
    wanted_routine();
}

/* All the Workers begin at once. The pool gives work to no more of them than it asked for. */
int tw_start_threads(int count, void (*routine)(void)) {
    wanted_routine = routine;
    tw_wake_sleepers();
    return count;
}

void tw_stop_threads(void (*ask_to_return)(void)) {
    (void)ask_to_return;
}

bool tw_on_fork(void (*in_child)(void)) {
    (void)in_child;
    return true;
}

static _Atomic int wakings;

void tw_sleep_until(bool (*is_ready)(void)) {
    for (int seen = wakings; !is_ready(); seen = wakings) {
        __builtin_wasm_memory_atomic_wait32((int *)&wakings, seen, FOREVER);
    }
}

void tw_wake_sleepers(void) {
    ++wakings;
    __builtin_wasm_memory_atomic_notify((int *)&wakings, TW_MOST_THREADS);
}
