#pragma once

#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiling/plan/recurrent_plan.h"

namespace tilewright {

GeneratedPipeline generate_recurrent(const Recurrent &problem, const RecurrentPlan &plan,
                                     const PipelineRequest &request);

}  // namespace tilewright
