// Lets a scalar definition ask for the bf16 dot product instruction. Halide can only express that once loops
// are vectorised, so the definition holds a placeholder, which this pass replaces.
#pragma once

#include <Halide.h>

namespace tilewright {

// Each argument holds two bf16 values in 32 bits. The instruction treats subnormals as zero.
Halide::Expr flushing_dot(const Halide::Expr &a, const Halide::Expr &b);

void add_dot_products_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
