// The planner of the streaming ops. Memory sets their speed, so there is nothing to search for: vectors run
// along what is contiguous, and a task is about as much as L1 holds.
#pragma once

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

Plan plan_streaming(const Problem &problem, const CpuMachine &machine);

// Scalar loops, with one step of the outermost to each task.
Plan plan_streaming_naively(const Problem &problem);

}  // namespace tilewright
