// Runs the tasks of one stage inside those of the stage before it, so that each finds in the cache what its
// namesake has just written. Halide's `compute_with` refuses a stage that reads the other, since it cannot
// tell that each task reads only its own part.
#pragma once

#include <string>

#include <Halide.h>

namespace tilewright {

// Both Funcs are computed at the root, in parallel loops of the same extent, and nothing else comes before
// `second`.
void add_joining_pass(Halide::Pipeline &pipeline, const std::string &first, const std::string &second);

}  // namespace tilewright
