// NEON multiplies a vector by any one lane of another, so one load can bring four of the values that a
// register tile broadcasts. LLVM would load each alone, and a core that starts four multiplies in a cycle has
// no time for that. In each loop that only updates a tile, this pass
//
//   unrolls a few steps, if the loop is short       which spreads the cost of its counters
//   loads neighbouring values as one vector         they are successive steps of K, or a step's rows
//
// It reads no element that the loop did not, and leaves a loop alone if the result would not fit in
// registers.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_multiply_by_element_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
