#pragma once

#include "schedules/tiling/plan/attention_plan.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

AttentionPlan cpu_plan(const Attention &problem, const CpuMachine &machine);

}  // namespace tilewright
