// A network's steps to kernels, and those to a library with one function for the whole.
#pragma once

#include "compiler/emit/network.h"
#include "compiler/library.h"

namespace tilewright {

using KernelPlanner = std::function<Kernel(const std::string &name, const Problem &problem)>;

PlannedNetwork plan_network(const std::string &name, network::Program program, const KernelPlanner &plan);

// Its one file is NAME.safetensors. The network must outlive it.
Facade network_facade(const PlannedNetwork &network);

}  // namespace tilewright
