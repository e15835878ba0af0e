// A network's calls to kernels, and those to a library with one function for the whole.
#pragma once

#include "compiler/emit/network.h"
#include "compiler/library.h"
#include "compiler/planning.h"
#include "problem/list.h"

namespace tilewright {

// Weights that outgrow the L2 cache are evicted between calls, and plans should count on that.
bool has_cold_weights(const network::Program &program, const CpuMachine &cpu);

// The chosen schedule serves the calls that it can, and `cpu` serves the others. `announce` is told each
// kernel's name before it is planned.
PlannedNetwork plan_network(const std::string &name, network::Program program,
                            const std::vector<Planning> &chosen,
                            const std::function<void(const std::string &)> &announce);

// The calls' distinct problems, as a list whose names are those of the first calls to have them.
std::vector<ListEntry> entries_of(const network::Program &program);

// Its one file is NAME.safetensors. The network must outlive it.
Facade network_facade(const PlannedNetwork &network);

}  // namespace tilewright
