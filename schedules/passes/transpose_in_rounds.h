// Transposes a small matrix in registers with a few rounds of two-vector shuffles, where LLVM would move its
// lanes one by one. Interleaving the two halves of the matrix rotates the bits of each element's index, so
// one round for each bit of the row number transposes it.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_transpose_in_rounds_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
