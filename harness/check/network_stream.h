// Feeds a generated network its inputs in pieces, through its C interface.
#pragma once

#include "harness/check/network_call.h"

namespace tilewright {

// The outputs of a stream, joined along time. The seed chooses the pieces' lengths, from none to many. Each
// call gets new memory that starts as NaN and meets a guard page, and only the state is kept between calls.
// Throws if a call gives other lengths than were foretold, or more than the header allows.
std::vector<network::Array> run_as_stream(const LoadedNetwork &loaded,
                                          const std::vector<network::Array> &inputs, uint64_t seed,
                                          Guard guard, const tw_context *context);

}  // namespace tilewright
