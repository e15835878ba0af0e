// The validator's rules for the plans of the streaming ops.
#pragma once

#include "problem/problem.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

void check_plan(const Problem &problem, const SweepPlan &plan);
void check_plan(const Problem &problem, const ReducePlan &plan);

}  // namespace tilewright
