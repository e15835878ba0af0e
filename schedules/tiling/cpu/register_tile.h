// Chooses the register tile, which is the innermost level of every plan that runs on a CPU.
#pragma once

#include <vector>

#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// The most rows of so many vectors that NEON's registers hold, beside a row of weights and the source. Each
// row keeps a vector of its next source values, unless the rows' values are neighbours and share one.
int64_t rows_by_element(int64_t vectors, bool rows_are_neighbours, const CpuMachine &machine);

// For each width of tile, lists the taller tiles that still leave registers for one row of weights and for
// the source. `seed` gives the algorithm and the arithmetic.
std::vector<RegisterTile> register_tiles(const Contraction &product, const ConvolutionPlan &seed,
                                         int64_t lanes, const CpuMachine &machine);

// Unrolls as much of a stretch of K as keeps the inner loop short. The plan's tile, `channel_run` and
// `block.k` must already be set.
void unroll_tile(ConvolutionPlan &plan, const Contraction &product);

// The same, as far as the machine gains by it.
void unroll_tile(ConvolutionPlan &plan, const Contraction &product, const CpuMachine &machine);

// Records in a valid plan the usual tactics, but for those that do not suit NEON.
Plan with_neon_tactics(const Problem &problem, const Plan &usual);

}  // namespace tilewright
