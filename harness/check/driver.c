/* Runs one kernel of a shared library on the files of the current folder, for a CPU that is emulated.
 *
 *   driver LIBRARY NAME THREADS RESULT_BYTES GRAD_BIAS_BYTES [SHAPE_FIELD...]
 *
 * It reads "source", "weight" and "bias", of which the last two may be empty, and writes "result" and
 * "grad_bias". It prints the kernel's status. With one thread each tensor ends at a guard page, and otherwise
 * it begins at one. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/types.h"

enum { FIRST_FIELD = 6, MOST_FIELDS = 64 };

static tw_context context = {.size = sizeof context};

static void *require(void *pointer, const char *what) {
    if (pointer == NULL || pointer == MAP_FAILED) {
        fprintf(stderr, "the driver failed at %s\n", what);
        exit(1);
    }
    return pointer;
}

static void *guarded(size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t usable = (bytes + page - 1) / page * page;
    char *start = (char *)require(
                      mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "mmap") +
                  page;
    mprotect(start, usable, PROT_READ | PROT_WRITE);
    memset(start, 0xff, usable);
    return context.threads == 1 ? start + usable - bytes : start;
}

static void *read_tensor(const char *name) {
    struct stat status;
    if (stat(name, &status) != 0 || status.st_size == 0) {
        return NULL;
    }
    FILE *file = require(fopen(name, "rb"), name);
    void *tensor = guarded((size_t)status.st_size);
    require(fread(tensor, (size_t)status.st_size, 1, file) == 1 ? tensor : NULL, name);
    fclose(file);
    return tensor;
}

static void write_tensor(const char *name, void *tensor, size_t bytes) {
    FILE *file = require(fopen(name, "wb"), name);
    require(fwrite(tensor, 1, bytes, file) == bytes && fclose(file) == 0 ? tensor : NULL, name);
}

static void *function_named(void *library, const char *name, const char *suffix) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    return dlsym(library, symbol);
}

/* Every function takes only pointers, and on both architectures may be handed more than it takes. */
static size_t call(void *library, const char *name, const char *suffix, void **arguments) {
    size_t (*function)(void *, void *, void *, void *, void *, void *) = NULL;
    *(void **)&function = require(function_named(library, name, suffix), name);
    void **from = arguments[0] == NULL ? arguments + 1 : arguments;
    return function(from[0], from[1], from[2], from[3], from[4], from[5]);
}

int main(int argc, char **argv) {
    int64_t fields[MOST_FIELDS];
    require(argc >= FIRST_FIELD && argc - FIRST_FIELD <= MOST_FIELDS ? fields : NULL, "its arguments");
    for (int i = FIRST_FIELD; i < argc; ++i) {
        fields[i - FIRST_FIELD] = strtoll(argv[i], NULL, 10);
    }
    void *shape = argc > FIRST_FIELD ? fields : NULL;
    void *library = require(dlopen(argv[1], RTLD_NOW), argv[1]);
    const char *name = argv[2];
    context.threads = (int)strtol(argv[3], NULL, 10);
    const size_t result_bytes = strtoull(argv[4], NULL, 10);

    const size_t grad_bias_bytes = strtoull(argv[5], NULL, 10);
    void *grad_bias = guarded(grad_bias_bytes);
    void *source = read_tensor("source");
    void *weight = read_tensor("weight");
    void *result = guarded(result_bytes);
    int status = TW_OK;
    if (weight == NULL) {
        status = (int)call(library, name, "", (void *[7]){shape, source, result, &context});
    } else if (function_named(library, name, "_pack") == NULL) {
        status =
            (int)call(library, name, "", (void *[7]){shape, source, weight, result, grad_bias, &context});
    } else {
        void *packed = guarded(call(library, name, "_packed_size", (void *[7]){shape}));
        status = (int)call(library, name, "_pack",
                           (void *[7]){shape, weight, read_tensor("bias"), packed, &context});
        status = status != TW_OK
                     ? status
                     : (int)call(library, name, "", (void *[7]){shape, source, packed, result, &context});
    }

    write_tensor("result", result, result_bytes);
    write_tensor("grad_bias", grad_bias, grad_bias_bytes);
    printf("status %d\n", status);
    return 0;
}
