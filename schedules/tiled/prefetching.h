// Memory is idle while tiles multiply, and the stages around them wait for it. So the tiles fetch, a few
// lines at a time, what is needed next. These functions mark `partial`, for the pass of
// schedules/passes/prefetch.h.
#pragma once

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/gradient_geometry.h"

namespace tilewright {

void prefetch_weights(ContractionStages &stages, const Geometry &geometry);

// It fetches the lines that the next task will read, and with Winograd those that this one will store, if
// their channels are last.
void prefetch_tensors(ContractionStages &stages, const Convolution &problem, const Geometry &geometry);

// A weight gradient fetches the next patch of both its operands.
void prefetch_tensors(WeightGradientStages &stages, const Convolution &problem,
                      const GradientGeometry &geometry);

}  // namespace tilewright
