// Compiles a kernel from its definition: `--schedule plain`, `naive` and the autoschedulers.
#pragma once

#include <vector>

#include <Halide.h>

#include "generators/on_buffers.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiling/plan/definition_plan.h"

namespace tilewright {

// `output` is the pipeline's own first output, which only copies that of the definition, and has the same
// variables. An AutoschedulerPlan adds no directive, since an autoscheduler needs the finished pipeline.
void schedule_definition(const Op &problem, const DefinitionPlan &plan, const Definition &definition,
                         const Halide::Func &output);

// These are the pipelines behind the C interface. The packing only copies the weights, and then the bias, to
// f32.
GeneratedPipeline generate_definition(const Convolution &problem, const DefinitionPlan &plan,
                                      const PipelineRequest &request);
GeneratedPipeline generate_definition(const Pad &problem, const DefinitionPlan &plan,
                                      const PipelineRequest &request);

}  // namespace tilewright
