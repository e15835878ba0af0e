#pragma once

#include <vector>

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// The valid plans that differ from one of the `cpu` planner's kind in one choice: a size halved or doubled,
// an order or an unrolling reversed, the source staged or not.
std::vector<Plan> neighbours(const Problem &problem, const Plan &plan);

// The planner's runners-up: the best of each algorithm and transform, then of each register tile.
std::vector<Plan> runners_up(const Problem &problem, const CpuMachine &machine);

}  // namespace tilewright
