// Describes plans in words and tables, as `tilewright plan` prints them.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/memory_use.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

std::vector<MemoryUse> memory_use(const Problem &problem, const Plan &plan, const CpuMachine &machine);

// The text gives each level's sizes, how full each memory is, and the loop nest.
std::string explain(const Problem &problem, const Plan &plan, const CpuMachine &machine);
std::string explain(const ascend::ChipPlan &chip, const AscendMachine &machine);

}  // namespace tilewright
