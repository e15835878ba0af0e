// Halide's code generator for Arm looks for slices of a loaded vector, which it can read with ld2, ld3 or
// ld4. It judges a shuffle by its first two indices alone, and so replaces lanes (0, 2, 5, 8) with (0, 2, 4,
// 6). Such shuffles come from a strided read that is clamped at an edge. It leaves a shuffle of two vectors
// alone, so this pass gives each uneven one a second vector, from which it takes nothing.
#pragma once

#include <Halide.h>

namespace tilewright {

void add_keep_uneven_shuffles_pass(Halide::Pipeline &pipeline);

}  // namespace tilewright
