// Runs kernels on the OpenMP threads of another library, so that two pools do not fight.
#pragma once

#include <string>

#include "runtime/types.h"

namespace tilewright {

// Takes the runtime that a loaded library uses. False if it has none.
bool adopt_openmp_of(const std::string &library);

// Leaves the context as it is, unless a runtime was adopted.
void run_on_openmp(tw_context &context);

}  // namespace tilewright
