// A transform reads padding as `select(is_inside, value, 0)`, and multiplies that by several constants. LLVM
// moves each multiplication inside the select. It then masks every product, fuses none with its addition, and
// runs out of NEON's registers. In such a loop, this pass masks the value's bits in a way that LLVM cannot
// move.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_mask_before_scaling_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
