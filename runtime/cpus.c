#include "runtime/cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int limited(long count) {
    return count < 1 ? 1 : count > TW_MOST_THREADS ? TW_MOST_THREADS : (int)count;
}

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
    return quota > 0 && period > 0 ? limited((quota - 1) / period + 1) : TW_MOST_THREADS;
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

int tw_usable_cpus(void) {
    cpu_set_t set;
    const long allowed =
        sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    return lesser(limited(allowed), tw_quota_cpus("/"));
}

int tw_default_threads(void) {
    const char *setting = getenv("TILEWRIGHT_NUM_THREADS");
    const long threads = setting != NULL ? strtol(setting, NULL, 10) : 0;
    return threads > 0 ? limited(threads) : tw_usable_cpus();
}
