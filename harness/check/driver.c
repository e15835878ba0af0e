/* Calls the functions of a shared library, on a CPU or a system that is emulated.
 *
 *   driver LIBRARY
 *
 * For each byte of its input it makes the call that the file "request" describes, writes the file "reply",
 * and prints the byte 6. Both files are of 64-bit words, and of bytes with no padding:
 *
 *   request: threads, the name's length, the name, the number of arguments; and for each of those its kind,
 * its value or its size, and its bytes if it is read or written reply:   the function's result, and the bytes
 * of each argument that is written
 *
 * With one thread each tensor ends at a guard page, and otherwise it begins at one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/types.h"

enum { NUMBER, READ, WRITTEN, SCRATCH, THE_CONTEXT, WIDE_NUMBER };
enum { MOST_ARGUMENTS = 136, PAGE_BYTES = 1 << 16 }; /* No system has larger pages. */

typedef void *any;

#ifdef _WIN32
#include <windows.h>

enum { READ_ONLY = PAGE_READONLY, WRITABLE = PAGE_READWRITE };

static char *reserve(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
}

static void protect(char *start, size_t bytes, int access) {
    DWORD before = 0;
    VirtualProtect(start, bytes, (DWORD)access, &before);
}

static void unreserve(char *start, size_t bytes) {
    VirtualFree(start, 0, MEM_RELEASE);
}

/* Left alone, a crash would start a debugger. */
static LONG WINAPI report_crash(EXCEPTION_POINTERS *crash) {
    if (crash->ExceptionRecord->ExceptionCode < ERROR_SEVERITY_ERROR) {
        return EXCEPTION_CONTINUE_SEARCH;
    }
    fprintf(stderr, "crashed with exception %#lx\n", crash->ExceptionRecord->ExceptionCode);
    fflush(stderr);
    return TerminateProcess(GetCurrentProcess(), 1);
}

static any open_library(const char *path) {
    AddVectoredExceptionHandler(0, report_crash);
    return LoadLibraryA(path);
}

static any find_function(any library, const char *name) {
    return GetProcAddress(library, name);
}
#else
#include <dlfcn.h>
#include <sys/mman.h>

enum { READ_ONLY = PROT_READ, WRITABLE = PROT_READ | PROT_WRITE };

static char *reserve(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static void protect(char *start, size_t bytes, int access) {
    mprotect(start, bytes, access);
}

static void unreserve(char *start, size_t bytes) {
    munmap(start, bytes);
}

static any open_library(const char *path) {
    return dlopen(path, RTLD_NOW);
}

static any find_function(any library, const char *name) {
    return dlsym(library, name);
}
#endif

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "the driver failed at %s\n", what);
        exit(1);
    }
}

static void read_bytes(FILE *file, void *bytes, size_t count) {
    require(fread(bytes, 1, count, file) == count, "reading the request");
}

static size_t read_word(FILE *file) {
    uint64_t word = 0;
    read_bytes(file, &word, sizeof word);
    return word;
}

typedef struct argument {
    size_t kind, value;
    char *pages; /* With a guard page at each end. */
    size_t page_bytes;
} argument;

static any read_argument(FILE *file, argument *one, tw_context *context) {
    *one = (argument){.kind = read_word(file)};
    one->value = read_word(file);
    if (one->kind == NUMBER || one->kind == WIDE_NUMBER || one->kind == THE_CONTEXT) {
        return one->kind == THE_CONTEXT ? context : (any)one->value; /* NOLINT(performance-no-int-to-ptr) */
    }
    const size_t usable = (one->value + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    one->page_bytes = usable + 2 * PAGE_BYTES;
    one->pages = reserve(one->page_bytes);
    require(one->pages != NULL, "allocating");
    char *start = one->pages + PAGE_BYTES;
    protect(start, usable, WRITABLE);
    memset(start, 0xff, usable);
    char *data = context->threads == 1 ? start + usable - one->value : start;
    read_bytes(file, data, one->kind == SCRATCH ? 0 : one->value);
    protect(start, usable, one->kind == READ ? READ_ONLY : WRITABLE);
    return data;
}

/* Every function takes only pointers and sizes, and on all of our systems may be handed more than it takes.
 */
#define EIGHT(each, i)                                                                                 \
    each(i), each((i) + 1), each((i) + 2), each((i) + 3), each((i) + 4), each((i) + 5), each((i) + 6), \
        each((i) + 7)
#define THIRTY_TWO(each, i) EIGHT(each, i), EIGHT(each, (i) + 8), EIGHT(each, (i) + 16), EIGHT(each, (i) + 24)
#define ALL(each) \
    THIRTY_TWO(each, 0), THIRTY_TWO(each, 32), THIRTY_TWO(each, 64), THIRTY_TWO(each, 96), EIGHT(each, 128)
#define TYPE(i) any
#define VALUE(i) values[i]

static void answer(any library) {
    FILE *request = fopen("request", "rb");
    require(request != NULL, "opening the request");
    tw_context context = {.size = sizeof context, .threads = (int)read_word(request)};
    char name[256] = {0};
    const size_t length = read_word(request);
    require(length < sizeof name, "the function's name");
    read_bytes(request, name, length);
    const size_t count = read_word(request);
    require(count <= MOST_ARGUMENTS, "the number of arguments");
    argument arguments[MOST_ARGUMENTS];
    any values[MOST_ARGUMENTS] = {NULL};
    for (size_t i = 0; i < count; ++i) {
        values[i] = read_argument(request, &arguments[i], &context);
    }
    fclose(request);

    uint64_t (*function)(ALL(TYPE)) = NULL;
    *(any *)&function = find_function(library, name);
    require(function != NULL, name);
    const uint64_t result = function(ALL(VALUE));

    FILE *reply = fopen("reply", "wb");
    require(reply != NULL && fwrite(&result, sizeof result, 1, reply) == 1, "writing the reply");
    for (size_t i = 0; i < count; ++i) {
        if (arguments[i].kind == WRITTEN) {
            require(fwrite(values[i], 1, arguments[i].value, reply) == arguments[i].value,
                    "writing the reply");
        }
        if (arguments[i].pages != NULL) {
            unreserve(arguments[i].pages, arguments[i].page_bytes);
        }
    }
    require(fclose(reply) == 0, "writing the reply");
}

int main(int argc, char **argv) {
    any library = open_library(argv[argc - 1]);
    require(library != NULL, "loading the library");
    while (getchar() != EOF) {
        answer(library);
        putchar(6);
        fflush(stdout);
    }
    return 0;
}
