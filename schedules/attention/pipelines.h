// The two pipelines of attention: its tuned form, and its definition as it stands.
#pragma once

#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiling/plan/attention_plan.h"
#include "schedules/tiling/plan/definition_plan.h"

namespace tilewright {

GeneratedPipeline generate_attention(const Attention &problem, const AttentionPlan &plan,
                                     const PipelineRequest &request);
GeneratedPipeline generate_definition(const Attention &problem, const DefinitionPlan &plan,
                                      const PipelineRequest &request);

}  // namespace tilewright
