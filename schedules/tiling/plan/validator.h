#pragma once

#include "problem/problem.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Refuses a plan that cannot be scheduled for the problem, naming the rule that it breaks. Every plan passes
// through here before Halide sees it. A plan that overflows a cache is slow, but valid.
void validate(const Problem &problem, const Plan &plan);
bool is_valid(const Problem &problem, const Plan &plan);

// Checks only the sizes of a pass that we derived from a valid plan. It has the right form, but may still
// outgrow our limits.
void validate_sizes(const Convolution &problem, const Plan &pass);

// The checks of every kind of plan share this rule, which names the field as plan files do.
void require_between(std::string_view field, int64_t value, int64_t least, int64_t most);

}  // namespace tilewright
