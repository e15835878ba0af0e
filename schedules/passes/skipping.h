// Skips the rest of a loop's body on a condition that the pipeline computes. Halide lifts a condition out of
// loops only if it reads no Func, so `RDom::where` would leave it to be tested in the innermost one.
//
//   for tile:                      for tile:
//     flag = ...                     flag = ...
//     partial = ...          →       if flag:
//     store partial                    partial = ...
//                                      store partial
#pragma once

#include <Halide.h>

namespace tilewright {

// Gives `value`. `flag` calls a Func of type int that is computed one element at a time. Whatever follows
// that computation in its loop's body then runs only where the flag is not zero.
Halide::Expr skipped_unless(const Halide::Expr &flag, const Halide::Expr &value);

void add_skipping_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
