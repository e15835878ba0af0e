// Where a running network's time goes, and how that would fall on more cores.
#pragma once

#include "harness/check/network_call.h"

namespace tilewright {

struct ParallelLoop {
    int64_t tasks = 1;
    double seconds = 0;  // Of all its tasks, one after another.
};

struct CallProfile {
    double seconds = 0;
    std::vector<ParallelLoop> loops;  // What they leave of `seconds` is serial.

    // A simulation: a loop's tasks are taken to be equally long, and no core to slow another down.
    double seconds_on(int64_t cores) const;
};

// Runs the calls in order on one thread, in one workspace, so that each finds the caches as it does in a real
// call. It keeps each call's fastest round.
std::vector<CallProfile> profile_calls(LoadedNetwork &loaded, const std::vector<std::string> &inputs,
                                       int rounds);

}  // namespace tilewright
