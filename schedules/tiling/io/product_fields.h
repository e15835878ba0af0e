// Version 1 of the plan file gives a convolution and a weight gradient the same fields.
#pragma once

#include "schedules/tiling/plan/weight_gradient_plan.h"

namespace tilewright {

struct ProductFields {
    ConvolutionPlan plan;
    int64_t parts = 1;
};

ProductFields fields_of(const WeightGradientPlan &plan);

// It gives no tactics, and refuses fields that ask for anything that a weight gradient does not do.
WeightGradientPlan weight_gradient_in(const ProductFields &fields);

}  // namespace tilewright
