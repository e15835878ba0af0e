// Rewrites of a lowered pipeline, where LLVM would choose slow instructions or Halide would give up.
#pragma once

#include <Halide.h>

namespace tilewright {

// The dot product of two pairs of bf16, in one instruction that flushes subnormals. Halide has a name for it
// only once loops are vectorised, so a rewrite puts it in.
Halide::Expr flushing_dot(const Halide::Expr &a, const Halide::Expr &b);

void add_peepholes(Halide::Pipeline &pipeline);

}  // namespace tilewright
