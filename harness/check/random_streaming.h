// The parts of random_problem.h that concern the streaming ops and fusion.
#pragma once

#include "harness/check/random_problem.h"

namespace tilewright {

// It has `problem.op`, and may not be valid.
void draw_streaming(Problem &problem, Dice &dice, const DrawLimits &limits);

// Gives a `conv` or a `conv_transpose` some fused work, which may not be valid.
void draw_fusion(Problem &problem, Dice &dice);

// Each makes a streaming problem simpler, or invalid, or changes nothing.
std::vector<std::function<void(Problem &)>> streaming_simplifications(const Problem &problem);

void drop_last_step(Chain &chain);

}  // namespace tilewright
