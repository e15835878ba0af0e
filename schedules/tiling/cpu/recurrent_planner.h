// The planner of the recurrent ops. It follows rules, and has no cost model.
#pragma once

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/recurrent_plan.h"

namespace tilewright {

RecurrentPlan cpu_plan(const Recurrent &problem, const CpuMachine &machine);

inline RecurrentPlan naive_plan(const Recurrent & /*problem*/) {
    return {};
}

}  // namespace tilewright
