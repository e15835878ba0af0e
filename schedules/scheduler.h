// Applies a valid plan to a generator's stages. Loop structure lives here; every number comes from the plan.
#pragma once

#include "schedules/stages.h"
#include "schedules/tiling/gradient_geometry.h"
#include "schedules/tiling/pairs.h"

namespace tilewright {

void schedule(ContractionStages &stages, const Geometry &geometry);
void add_lowering_passes(Halide::Pipeline &pipeline, const ContractionStages &stages,
                         const Geometry &geometry);
void schedule(WeightGradientStages &stages, const GradientGeometry &geometry);
void schedule(BiasStages &stages, const BiasSum &sizes);
void schedule(PackingStages &stages, const Geometry &geometry);
void schedule(ScanStages &stages, const MagnitudeScan &scan);
void schedule(GatherStages &stages, const Plan &plan);

}  // namespace tilewright
