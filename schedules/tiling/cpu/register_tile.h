// Chooses the register tile, which is the innermost level of every plan that runs on a CPU.
#pragma once

#include <vector>

#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

// For each width of tile, lists the taller tiles that still leave registers for one row of weights and one
// source value. `seed` gives the algorithm and the arithmetic.
std::vector<RegisterTile> register_tiles(const Contraction &product, const ConvolutionPlan &seed,
                                         int64_t lanes, int64_t registers);

// Unrolls as much of a stretch of K as keeps the inner loop short. The plan's tile, `channel_run` and
// `block.k` must already be set.
void unroll_tile(ConvolutionPlan &plan, const Contraction &product);

// The same, as far as the machine gains by it.
void unroll_tile(ConvolutionPlan &plan, const Contraction &product, const CpuMachine &machine);

}  // namespace tilewright
