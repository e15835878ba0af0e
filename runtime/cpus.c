#include "runtime/cpus.h"

#include <stdlib.h>

int tw_default_threads(void) {
    const char *setting = tw_setting("TILEWRIGHT_NUM_THREADS");
    const long threads = setting != NULL ? strtol(setting, NULL, 10) : 0;
    return threads > 0 ? tw_limited_threads(threads) : tw_usable_cpus();
}
