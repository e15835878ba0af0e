// Leaves a pipeline's schedule to one of Halide's autoschedulers.
#pragma once

#include <string>

#include <Halide.h>

namespace tilewright {

// Gives the schedule's source.
std::string autoschedule(Halide::Pipeline &pipeline, const Halide::Target &target,
                         const Halide::AutoschedulerParams &autoscheduler);

}  // namespace tilewright
