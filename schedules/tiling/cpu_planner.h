#pragma once

#include "problem/problem.h"
#include "schedules/tiling/cost.h"
#include "schedules/tiling/machine.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

// The method of steps.h, given a CPU's registers and caches.
Plan plan_cpu_contraction(const Problem &problem, const CpuMachine &machine);
Plan plan_cpu_gather(const Problem &problem, const CpuMachine &machine);

// The cheapest Winograd plan; infinitely costly if there is none.
Cheapest plan_winograd(const Problem &problem, const CpuMachine &machine, bool fold_phases);

// A gather whose folds hold at most `fold_elements`, or else one row.
Plan plan_gather_in_folds(const Problem &problem, const CpuMachine &machine, int64_t fold_elements);

}  // namespace tilewright
