#include "schedules/tiling/plan/recurrent_plan.h"

#include "problem/dynamic.h"

namespace tilewright {

Size task_count(const Recurrent &problem, const RecurrentPlan &plan) {
    return ceil_div(SizeOf(problem)(problem.input[0]), plan.tile.sequences) * problem.directions();
}

}  // namespace tilewright
