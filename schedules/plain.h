// The schedules that need nothing but Halide's ordinary directives.
#pragma once

#include <Halide.h>

#include "generators/definitions.h"
#include "schedules/tiling/plan/definition_plan.h"

namespace tilewright {

// Applies the plan's four levels to a sum of products. `result` is `stages.result`, or a Func that only
// copies it, and has variables of the same names, in the order of memory.
void schedule_plain(const PlainPlan &plan, SumOfProducts stages, Halide::Func result);

// Runs the rows of any Func in parallel, and vectorises along them.
void schedule_rows(const PlainPadPlan &plan, Halide::Func output);

}  // namespace tilewright
