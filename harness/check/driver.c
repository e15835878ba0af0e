/* Runs one kernel of a shared library on the files of the current folder, for a CPU that is emulated.
 *
 *   driver LIBRARY NAME THREADS OPERAND_COUNT [SHAPE_FIELD...]
 *
 * Each of the kernel's operands is in a file that is named for its index, and is written back afterwards. An
 * empty file stands for NULL. A missing one stands for packed weights, which are made from the files "weight"
 * and "bias". It prints the kernel's status. With one thread each tensor ends at a guard page, and otherwise
 * it begins at one. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/types.h"

enum { FIRST_FIELD = 5, MOST_FIELDS = 128, MOST_POINTERS = 14 };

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

typedef struct tensor {
    void *data;
    size_t bytes;
} tensor;

static tensor read_tensor(const char *name) {
    struct stat status;
    if (stat(name, &status) != 0 || status.st_size == 0) {
        return (tensor){NULL, 0};
    }
    FILE *file = require(fopen(name, "rb"), name);
    const tensor read = {guarded((size_t)status.st_size), (size_t)status.st_size};
    require(fread(read.data, read.bytes, 1, file) == 1 ? read.data : NULL, name);
    fclose(file);
    return read;
}

static void write_tensor(const char *name, tensor written) {
    FILE *file = require(fopen(name, "wb"), name);
    require(fwrite(written.data, written.bytes, 1, file) == 1 && fclose(file) == 0 ? written.data : NULL,
            name);
}

/* Every function takes only pointers, and on both architectures may be handed more than it takes. The first
 * argument is the shape, which is left out if it is NULL. */
static size_t call(void *library, const char *name, const char *suffix, void **arguments) {
    typedef void *any;
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    size_t (*function)(any, any, any, any, any, any, any, any, any, any, any, any, any, any) = NULL;
    *(void **)&function = require(dlsym(library, symbol), symbol);
    void **p = arguments[0] == NULL ? arguments + 1 : arguments;
    return function(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11], p[12], p[13]);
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
    const int count = (int)strtol(argv[4], NULL, 10);
    require(count + 2 <= MOST_POINTERS ? fields : NULL, "the number of operands");

    int status = TW_OK;
    char files[MOST_POINTERS][16];
    tensor tensors[MOST_POINTERS];
    void *arguments[MOST_POINTERS + 1] = {shape};
    for (int i = 0; i < count; ++i) {
        snprintf(files[i], sizeof files[i], "%d", i);
        tensors[i] = read_tensor(files[i]);
        arguments[i + 1] = tensors[i].data;
        if (access(files[i], F_OK) != 0) {
            void *packed = guarded(call(library, name, "_packed_size", (void * [MOST_POINTERS + 1]){shape}));
            status = (int)call(library, name, "_pack",
                               (void * [MOST_POINTERS + 1]){shape, read_tensor("weight").data,
                                                            read_tensor("bias").data, packed, &context});
            arguments[i + 1] = packed;
        }
    }
    arguments[count + 1] = &context;
    status = status != TW_OK ? status : (int)call(library, name, "", arguments);

    for (int i = 0; i < count; ++i) {
        if (tensors[i].data != NULL) {
            write_tensor(files[i], tensors[i]);
        }
    }
    printf("status %d\n", status);
    return 0;
}
