// What the pipelines of the streaming ops share: strided buffers, tasks, and the way to a module.
#pragma once

#include <string>
#include <vector>

#include <Halide.h>

#include "problem/problem.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiling/plan/interpolation_plan.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

GeneratedPipeline generate_sweep(const Elementwise &problem, const SweepPlan &plan,
                                 const PipelineRequest &request);
GeneratedPipeline generate_sweep(const Pool &problem, const SweepPlan &plan, const PipelineRequest &request);
GeneratedPipeline generate_reduce(const Reduce &problem, const ReducePlan &plan,
                                  const PipelineRequest &request);
GeneratedPipeline generate_interpolation(const GridSample &problem, const InterpolationPlan &plan,
                                         const PipelineRequest &request);
GeneratedPipeline generate_interpolation(const Resample &problem, const InterpolationPlan &plan,
                                         const PipelineRequest &request);

class StreamingPipeline {
public:
    explicit StreamingPipeline(const PipelineRequest &request);

    // The call's operand at this index, as it is stored, as f32, and as a value; see elements.h.
    Halide::Func stored(size_t operand) const { return inputs_[operand]; }
    Halide::Func in_f32(size_t operand) const;
    Halide::Func as_value(size_t operand) const;

    Halide::Func named(std::string_view role) const;  // As it is stored.

    // The function takes `arguments` before its buffers.
    GeneratedPipeline compile(const Halide::Func &output, std::vector<Halide::Argument> arguments = {}) const;

private:
    const PipelineRequest &request_;
    std::vector<Halide::ImageParam> inputs_;
};

std::vector<Halide::Var> loop_variables(size_t count);

// The last piece of a known extent moves back to end with it. That of a dynamic extent is cut short.
Halide::TailStrategy tail_for(Size extent);

// `loops` are the function's outermost, innermost first, and `steps` their extents.
void run_in_tasks(Halide::Func &func, const std::vector<Halide::Var> &loops, const Sizes &steps, TaskCut cut);

}  // namespace tilewright
