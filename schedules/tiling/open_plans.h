// Plans for a problem with a `?`. They are made for its typical sizes, and geometry.h fits them to the real
// ones.
#pragma once

#include "schedules/tiling/plan.h"

namespace tilewright {

// Unrolls no loop whose length is open, and stages an open K.
Plan opened(const Problem &problem, Plan plan);

// Refuses what needs a size that is open. The plan is valid for the typical sizes.
void check_open_plan(const Problem &problem, const Plan &plan);

}  // namespace tilewright
