// Applies a valid plan to a generator's stages. Loop structure lives here; every number comes from the plan.
#pragma once

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/k_packing.h"

namespace tilewright {

void schedule(WeightGradientStages &stages, const GradientGeometry &geometry);
void schedule(BiasStages &stages, const BiasSum &sizes);
void schedule(PackingStages &stages, const Geometry &geometry);
void schedule(ScanStages &stages, const MagnitudeScan &scan);
void schedule(PadStages &stages, const PadPlan &plan);

}  // namespace tilewright
