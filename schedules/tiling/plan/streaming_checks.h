// The validator's rules for the plans of the streaming ops, the interpolations and the recurrent ops.
#pragma once

#include "schedules/tiling/plan/interpolation_plan.h"
#include "schedules/tiling/plan/recurrent_plan.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

void check_plan(const Streaming &problem, const SweepPlan &plan);
void check_plan(const Reduce &problem, const ReducePlan &plan);
void check_plan(const Interpolation &problem, const InterpolationPlan &plan);
void check_plan(const Recurrent &problem, const RecurrentPlan &plan);

}  // namespace tilewright
