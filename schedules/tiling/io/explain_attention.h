// The parts of `explain` and `memory_use` that concern attention.
#pragma once

#include <string>
#include <vector>

#include "schedules/tiling/plan/attention_plan.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/memory_use.h"

namespace tilewright {

std::string explain_kind(const Attention &problem, const AttentionPlan &plan, const CpuMachine &machine);
std::vector<MemoryUse> uses_of(const Attention &problem, const AttentionPlan &plan,
                               const CpuMachine &machine);

}  // namespace tilewright
