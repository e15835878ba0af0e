// Rewrites of a lowered pipeline, where LLVM would choose slow instructions. They change no result.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_peepholes(Halide::Pipeline &pipeline);

}  // namespace tilewright
