// What a process that runs a whole model's kernels can do better than each library alone.
#pragma once

#include <cstddef>

#include "runtime/types.h"

namespace tilewright {

// Gives each thread one scratch for all the kernels, where each library would keep its own, out of the cache.
void share_scratch(tw_context &context);

// For a tensor that has not been written yet, whose page faults can take longer than its kernel. The system
// may decline.
void ask_for_huge_pages(void *memory, size_t bytes);

}  // namespace tilewright
