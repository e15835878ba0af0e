#pragma once

#include <vector>

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// What a kernel runs, in order: a valid plan, and the plan for the border if there is one.
std::vector<Plan> passes_of(const Problem &problem, const Plan &plan);

}  // namespace tilewright
