// The validator's rules for the plans of the streaming ops.
#pragma once

#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

void check_plan(const Streaming &problem, const SweepPlan &plan);
void check_plan(const Reduce &problem, const ReducePlan &plan);

}  // namespace tilewright
