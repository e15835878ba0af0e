// Shortens a vector store or load that starts before its buffer does.
//
// When the stride phases are part of N, the first vector of a row may start before the result, in lanes that
// are masked off. That is harmless, but where the start is a constant, Halide's code generator asserts that
// it is not negative.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_drop_leading_lanes_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
