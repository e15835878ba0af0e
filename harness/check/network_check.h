// Holds a network's calls to their kernels' bounds, and its outputs to those of the graph as it was read.
#pragma once

#include "harness/check/check.h"
#include "harness/check/network_call.h"
#include "harness/check/network_reference.h"

namespace tilewright {

// Unit-normal numbers; or for a tensor of another type, small whole ones.
std::vector<network::Array> random_inputs(LoadedNetwork &loaded, uint64_t seed);
std::vector<std::string> bytes_of(const std::vector<network::Array> &arrays);

// Runs the calls one at a time, each buffer in memory of its own, and reports on each with the operands that
// it really got. Gives the outputs.
std::vector<network::Array> check_calls(LoadedNetwork &loaded, const std::vector<network::Array> &inputs,
                                        const std::function<void(size_t call, const CheckReport &)> &report);

// For a floating output, the L2 norm of its error over that of the exact one. For any other, the share of its
// elements that differ. It is infinite unless the two have the same NaNs and infinities.
double error_share(const network::Array &output, const ExactTensor &exact);

// The most that the share may be, which follows from the narrowest type that the calls store.
double allowed_share(const network::Program &program);

}  // namespace tilewright
