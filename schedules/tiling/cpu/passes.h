#pragma once

#include <vector>

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// What a kernel runs, in order: a valid plan; its fallback, if it has one; and then any border pass. It
// refuses a pass that outgrows our limits.
std::vector<Plan> passes_of(const Problem &problem, const Plan &plan, const CpuMachine &machine);

}  // namespace tilewright
