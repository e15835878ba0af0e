// The parts of `explain` and `memory_use` that concern the streaming ops, the interpolations and the
// recurrent ops.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/plan/interpolation_plan.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/memory_use.h"
#include "schedules/tiling/plan/recurrent_plan.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

std::string explain_kind(const Streaming &problem, const SweepPlan &plan, const CpuMachine &machine);
std::string explain_kind(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine);
std::string explain_kind(const Interpolation &problem, const InterpolationPlan &plan,
                         const CpuMachine &machine);
std::string explain_kind(const Recurrent &problem, const RecurrentPlan &plan, const CpuMachine &machine);

std::vector<MemoryUse> uses_of(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine);

}  // namespace tilewright
