// What the pipelines of the streaming ops share: strided buffers, tasks, and the way to a module.
#pragma once

#include <string>
#include <vector>

#include <Halide.h>

#include "schedules/tiled/kernel_generator.h"

namespace tilewright {

GeneratePipeline generate_sweep, generate_reduce;

class StreamingPipeline {
public:
    StreamingPipeline(const Problem &problem, const Plan &plan, const Halide::Target &target);

    // The call's operand at this index, as it is stored, and as f32.
    Halide::Func stored(size_t operand) const { return inputs_[operand]; }
    Halide::Func in_f32(size_t operand) const;

    GeneratedPipeline compile(const Halide::Func &output, const std::string &name) const;

private:
    std::vector<OperandBuffer> buffers_;
    std::vector<Halide::ImageParam> inputs_;
    Halide::Target target_;
};

std::vector<Halide::Var> loop_variables(size_t count);

// The last piece of a known extent moves back to end with it. That of a dynamic extent is cut short.
Halide::TailStrategy tail_for(Size extent);

// `loops` are the function's outermost, innermost first, and `steps` their extents.
void run_in_tasks(Halide::Func &func, const std::vector<Halide::Var> &loops, const Sizes &steps, TaskCut cut);

}  // namespace tilewright
