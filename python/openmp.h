// Runs kernels on the OpenMP threads of another library, so that two pools do not fight.
#pragma once

#include <functional>
#include <string>

#include "runtime/types.h"

namespace tilewright {

// Takes the runtime that a loaded library uses. False if it has none.
bool adopt_openmp_of(const std::string &library);

// Leaves the context as it is, unless a runtime was adopted.
void run_on_openmp(tw_context &context);

// Gives each of the context's threads one run of the indices below `count`. Without a `parallel_for`, the
// calling thread takes them all.
void for_each_index(size_t count, const tw_context &context, const std::function<void(size_t)> &body);

}  // namespace tilewright
