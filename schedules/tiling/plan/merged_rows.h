// A 3-D window that has taps along the depth alone, as in a video network's temporal layers, treats a plane
// as one long row. The same tensors then make a 2-D problem, whose panels share each plane among its taps.
#pragma once

#include "problem/ops/convolution.h"

namespace tilewright {

bool can_merge_rows(const Convolution &problem);
Convolution with_merged_rows(Convolution problem);

// Returns the problem that the plan's numbers are for, which has merged rows if the plan says so.
template <typename AnyPlan, typename Kind>
Kind as_seen_by(const AnyPlan &plan, const Kind &problem) {
    if constexpr (requires { plan.merge_rows; }) {
        if (plan.merge_rows && can_merge_rows(problem)) {
            return with_merged_rows(problem);
        }
    }
    return problem;
}

}  // namespace tilewright
