// The steps on integers. Their results are exact, and wrap around where they overflow.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/steps.h"

namespace tilewright {

// The arguments are values of any type; see elements.h. A test gives an f32.
Halide::Expr apply_integer_step(const ChainStep &step, std::vector<Halide::Expr> arguments);

}  // namespace tilewright
