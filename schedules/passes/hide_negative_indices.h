// Halide's code generator asserts that a vector at a constant index does not start before its buffer's
// origin. Ours may. An axis with a negative stride lies before the origin, and when the stride phases are
// part of N, a row's first vector may start in lanes that are masked off. This pass puts such an index in a
// variable, which LLVM folds again.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_hide_negative_indices_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
