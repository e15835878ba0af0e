// Leaves a pipeline's schedule to one of Halide's autoschedulers.
#pragma once

#include <string>

#include <Halide.h>

#include "schedules/tiling/plan/definition_plan.h"

namespace tilewright {

// Runs the autoscheduler, whose plugin must be loaded, and then undoes two of its choices that can make a
// result wrong or unrepeatable.
Halide::AutoSchedulerResults autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target,
                                          const Halide::AutoschedulerParams &autoscheduler);

// The same with a short search. It returns the schedule as source text.
std::string autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target,
                         const AutoschedulerPlan &plan);

}  // namespace tilewright
