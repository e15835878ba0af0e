#include "runtime/cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int limited(long count) {
    return count < 1 ? 1 : count > TW_MOST_THREADS ? TW_MOST_THREADS : (int)count;
}

/* The file holds "QUOTA PERIOD", or "max PERIOD" where there is no quota. */
static long cgroup_quota_cpus(void) {
    char text[64] = {0};
    const int file = open("/sys/fs/cgroup/cpu.max", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return TW_MOST_THREADS;
    }
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    char *rest = text;
    const long quota = length > 0 ? strtol(text, &rest, 10) : 0;
    const long period = strtol(rest, NULL, 10);
    return quota > 0 && period > 0 ? (quota + period - 1) / period : TW_MOST_THREADS;
}

int tw_usable_cpus(void) {
    cpu_set_t set;
    const long allowed =
        sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    const long quota = cgroup_quota_cpus();
    return limited(allowed < quota ? allowed : quota);
}

int tw_default_threads(void) {
    const char *setting = getenv("TILEWRIGHT_NUM_THREADS");
    const long threads = setting != NULL ? strtol(setting, NULL, 10) : 0;
    return threads > 0 ? limited(threads) : tw_usable_cpus();
}
