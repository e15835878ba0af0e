// The parts of `explain` and `memory_use` that concern the streaming ops.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/memory_use.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

std::string explain_kind(const Streaming &problem, const SweepPlan &plan, const CpuMachine &machine);
std::string explain_kind(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine);

std::vector<MemoryUse> uses_of(const Streaming &problem, const SweepPlan &plan, const CpuMachine &machine);
std::vector<MemoryUse> uses_of(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine);

}  // namespace tilewright
