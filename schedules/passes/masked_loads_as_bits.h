// LLVM's masked load is a call, and Halide marks every call that gives floats as never giving NaN or
// infinity. LLVM then folds the tests of such a value, even those of its bits, so that `is_inf` is false at
// the end of a row. This pass loads the lanes as integers, of which nothing is assumed.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_masked_loads_as_bits_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
