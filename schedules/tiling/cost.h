// Estimates how long a plan takes on a CPU, well enough to rank plans for one problem.
#pragma once

#include "problem/problem.h"
#include "schedules/tiling/geometry.h"
#include "schedules/tiling/machine.h"

namespace tilewright {

// One step of K for one tile.
double multiply_cycles(const Plan::Tile &tile, Algorithm algorithm);

// Until the last core finishes.
double estimated_cycles(const Problem &problem, const Geometry &geometry, const CpuMachine &machine);

}  // namespace tilewright
