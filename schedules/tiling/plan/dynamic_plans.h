// Plans for a problem with a `?`. They are made for its typical sizes, and geometry.h fits them to the real
// ones.
#pragma once

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Changes the plan so that it unrolls no loop whose length is dynamic, and stages the source if K is dynamic.
ConvolutionPlan fitted_to_dynamic_sizes(const Problem &problem, ConvolutionPlan plan);
WeightGradientPlan fitted_to_dynamic_sizes(const Problem &problem, WeightGradientPlan plan);

// Refuses a plan that depends on knowing a size which is dynamic. The plan must be valid for the typical
// sizes.
void check_dynamic_plan(const Problem &problem, const ConvolutionPlan &plan);
void check_dynamic_plan(const Problem &problem, const WeightGradientPlan &plan);

}  // namespace tilewright
