#include "runtime/os_linux.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/os_posix.h"

static int lesser(int first, int second) {
    return first < second ? first : second;
}

/* A file that cannot be read is empty. This avoids stdio, since a network's call must allocate nothing. */
static char *read_text(int folder, const char *name, char *text, size_t room) {
    const int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    if (file >= 0) {
        for (ssize_t count = 0; (count = read(file, text + length, room - 1 - length)) > 0;) {
            length += (size_t)count;
        }
        close(file);
    }
    text[length] = '\0';
    return text;
}

/* Version 2 has "QUOTA PERIOD" in one file, and version 1 has a file for each. No quota is "max" or -1. */
static int quota_of_group(int group, bool is_version_1) {
    char text[64];
    char *rest = NULL;
    const long quota =
        strtol(read_text(group, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", text, sizeof text), &rest, 10);
    const long period =
        strtol(is_version_1 ? read_text(group, "cpu.cfs_period_us", text, sizeof text) : rest, NULL, 10);
    return quota > 0 && period > 0 ? tw_limited_threads((quota - 1) / period + 1) : TW_MOST_THREADS;
}

/* Every group from the root down to ours limits us. A container may see its own group as the root, and then
 * the rest of the path is not there. */
static int quota_along(int root, char *path, bool is_version_1) {
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    int cpus = TW_MOST_THREADS;
    char *rest = NULL;
    const char *name = strtok_r(path, "/", &rest);
    for (int group = openat(root, is_version_1 ? "sys/fs/cgroup/cpu" : "sys/fs/cgroup", flags); group >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        cpus = lesser(cpus, quota_of_group(group, is_version_1));
        const int parent = group;
        group = name != NULL ? openat(parent, name, flags) : -1;
        close(parent);
    }
    return cpus;
}

static bool lists_cpu(char *controllers) {
    char *rest = NULL;
    const char *name = strtok_r(controllers, ",", &rest);
    while (name != NULL && strcmp(name, "cpu") != 0) {
        name = strtok_r(NULL, ",", &rest);
    }
    return name != NULL;
}

/* Each line of the list is "NUMBER:CONTROLLERS:PATH", and that of version 2 has no controllers. */
int tw_quota_cpus(const char *root_folder) {
    const int root = open(root_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        return TW_MOST_THREADS;
    }
    char list[8192];
    char top[] = "/";
    int cpus = quota_along(root, top, false); /* This much can be seen even without /proc. */
    char *rest = NULL;
    for (char *line = strtok_r(read_text(root, "proc/self/cgroup", list, sizeof list), "\n", &rest);
         line != NULL; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *path = controllers != NULL ? strchr(++controllers, ':') : NULL;
        if (path != NULL) {
            *path++ = '\0';
            const bool is_version_1 = *controllers != '\0';
            if (!is_version_1 || lists_cpu(controllers)) {
                cpus = lesser(cpus, quota_along(root, path, is_version_1));
            }
        }
    }
    close(root);
    return cpus;
}

/* Before glibc 2.34 this lies in libdl, which only a program that uses OpenMP is sure to have. */
#pragma weak dlsym

/* ISO C has no cast from the pointer that dlsym returns to a function's. */
static bool find_function(const char *name, void *function) {
    const void *address = dlsym != NULL ? dlsym(RTLD_DEFAULT, name) : NULL;
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

/* Under OMP_PROC_BIND, OpenMP pins the program's first thread to one place, and whatever that thread starts
 * inherits the pin. Only OpenMP still knows which CPUs the process was given. */
static void add_openmp_places(cpu_set_t *allowed) {
    int (*binds_threads)(void) = NULL;
    int (*count_places)(void) = NULL;
    int (*count_cpus)(int place) = NULL;
    void (*list_cpus)(int place, int *cpus) = NULL;
    if (!find_function("omp_get_proc_bind", (void *)&binds_threads) ||
        !find_function("omp_get_num_places", (void *)&count_places) ||
        !find_function("omp_get_place_num_procs", (void *)&count_cpus) ||
        !find_function("omp_get_place_proc_ids", (void *)&list_cpus) || !binds_threads()) {
        return;
    }
    for (int place = 0; place < count_places(); ++place) {
        int cpus[CPU_SETSIZE];
        const int count = count_cpus(place);
        if (count <= CPU_SETSIZE) {
            list_cpus(place, cpus);
            for (int i = 0; i < count; ++i) {
                CPU_SET(cpus[i], allowed);
            }
        }
    }
}

void tw_allowed_cpus(cpu_set_t *allowed) {
    CPU_ZERO(allowed);
    if (sched_getaffinity(0, sizeof *allowed, allowed) == 0) {
        add_openmp_places(allowed);
    }
}

int tw_usable_cpus(void) {
    cpu_set_t allowed;
    tw_allowed_cpus(&allowed);
    const long count = CPU_COUNT(&allowed) > 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return lesser(tw_limited_threads(count), tw_quota_cpus("/"));
}

void tw_unpin_thread(pthread_t thread) {
    cpu_set_t allowed;
    tw_allowed_cpus(&allowed);
#ifdef __ANDROID__
    sched_setaffinity(pthread_gettid_np(thread), sizeof allowed, &allowed);
#else
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
#endif
}
