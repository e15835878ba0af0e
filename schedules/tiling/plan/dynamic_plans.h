// Plans for a problem with a `?`. They are made for its typical sizes, and geometry.h fits them to the real
// ones.
#pragma once

#include "problem/dynamic.h"
#include "problem/ops/pad.h"
#include "schedules/tiling/plan/weight_gradient_plan.h"

namespace tilewright {

// The sizes that a planner works with. A convolution's are the typical ones, except that a dynamic axis gets
// at least two windows, so that the plan cannot count on there being just one. A streaming op's planner sees
// for itself which extents are dynamic.
Convolution planned_as(const Convolution &problem);
inline Pad planned_as(const Pad &problem) {
    return typical(problem);
}
template <std::derived_from<Op> Kind>
Kind planned_as(const Kind &problem) {
    return problem;
}

// Changes the plan so that it unrolls no loop whose length is dynamic, and stages the source if K is dynamic.
ConvolutionPlan fitted_to_dynamic_sizes(const Convolution &problem, ConvolutionPlan plan);
WeightGradientPlan fitted_to_dynamic_sizes(const Convolution &problem, WeightGradientPlan plan);

// Refuses a plan that depends on knowing a size which is dynamic. The plan must be valid for the typical
// sizes.
void check_dynamic_plan(const Convolution &problem, const ConvolutionPlan &plan);
void check_dynamic_plan(const Convolution &problem, const WeightGradientPlan &plan);

}  // namespace tilewright
