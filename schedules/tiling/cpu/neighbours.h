#pragma once

#include <vector>

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Returns the valid plans that differ from a plan of the `cpu` planner in one choice. A size is halved or
// doubled, an order or an unrolling is reversed, or the source is staged where it was not.
std::vector<Plan> neighbours(const Problem &problem, const Plan &plan);

// Returns the plans that the planner nearly chose: its best for each algorithm, transform and register tile.
std::vector<Plan> runners_up(const Problem &problem, const CpuMachine &machine);

}  // namespace tilewright
