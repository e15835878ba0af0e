// Plans for a problem with a `?`. They are made for its typical sizes, and geometry.h fits them to the real
// ones.
#pragma once

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Unrolls no loop whose length is dynamic, and stages a dynamic K.
ConvolutionPlan fitted_to_dynamic_sizes(const Problem &problem, ConvolutionPlan plan);
WeightGradientPlan fitted_to_dynamic_sizes(const Problem &problem, WeightGradientPlan plan);

// Refuses what needs a size that is dynamic. The plan is valid for the typical sizes.
void check_dynamic_plan(const Problem &problem, const ConvolutionPlan &plan);
void check_dynamic_plan(const Problem &problem, const WeightGradientPlan &plan);

}  // namespace tilewright
