// Restates a planner's decisions as the boxes that the plain schedule (schedules/plain.cpp) takes.
#pragma once

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// `tuned` is a plan of direct sums for the problem.
DefinitionPlan as_plain(const Problem &problem, const Plan &tuned, const CpuMachine &machine);

}  // namespace tilewright
