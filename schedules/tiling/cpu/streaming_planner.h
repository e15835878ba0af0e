// The planners of the streaming ops. They follow rules, and have no cost model.
#pragma once

#include "problem/ops/elementwise.h"
#include "problem/ops/pool.h"
#include "schedules/tiling/plan/interpolation_plan.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

SweepPlan cpu_plan(const Streaming &problem, const CpuMachine &machine);
SweepPlan cpu_plan(const Pool &problem, const CpuMachine &machine);
SweepPlan cpu_plan(const Elementwise &problem, const CpuMachine &machine);
ReducePlan cpu_plan(const Reduce &problem, const CpuMachine &machine);
InterpolationPlan cpu_plan(const Interpolation &problem, const CpuMachine &machine);

// Scalar loops, of which the outermost runs in parallel.
SweepPlan naive_plan(const Streaming &problem);
ReducePlan naive_plan(const Reduce &problem);
InterpolationPlan naive_plan(const Interpolation &problem);

}  // namespace tilewright
