#include "schedules/streaming/streaming_pipeline.h"

#include "generators/elements.h"
#include "schedules/tiling/plan/loop_nest.h"

namespace tilewright {

using Halide::Func;
using Halide::Var;

StreamingPipeline::StreamingPipeline(const PipelineRequest &request) : request_(request) {
    for (const auto &[role, pointer, shape, offset] : request.pipeline.inputs) {
        set_dense_bounds(inputs_.emplace_back(buffer_type(shape.type), i32(std::ssize(shape.extents)), role),
                         shape);
    }
}

Func StreamingPipeline::in_f32(size_t operand) const {
    const std::vector<Var> x = loop_variables(inputs_[operand].dimensions());
    const PipelineBuffer &buffer = request_.pipeline.inputs[operand];
    Func wide(buffer.role + "_f32");
    wide(x) = to_f32(inputs_[operand](x), buffer.shape.type, request_.target);
    return wide;
}

Func StreamingPipeline::as_value(size_t operand) const {
    const PipelineBuffer &buffer = request_.pipeline.inputs[operand];
    if (!is_integer(buffer.shape.type)) {
        return in_f32(operand);
    }
    const std::vector<Var> x = loop_variables(inputs_[operand].dimensions());
    Func whole(buffer.role + "_whole");
    whole(x) = to_value(inputs_[operand](x), buffer.shape.type, request_.target);
    return whole;
}

Func StreamingPipeline::named(std::string_view role) const {
    return stored(request_.pipeline.find(role) - request_.pipeline.inputs.data());
}

GeneratedPipeline StreamingPipeline::compile(const Func &output,
                                             std::vector<Halide::Argument> arguments) const {
    // Halide holds a second output to the bounds of the first, but not to its strides.
    std::vector<Halide::OutputImageParam> outputs = output.output_buffers();
    const BufferShape &shape = request_.pipeline.outputs.back().shape;
    set_dense_bounds(outputs.front(), shape);
    for (int i = 0; i < std::ssize(shape.strides); ++i) {
        outputs.back().dim(i).set_stride(i32(shape.strides[i]));
    }

    Halide::Pipeline pipeline(output);
    add_peepholes(pipeline);
    arguments.insert(arguments.end(), inputs_.begin(), inputs_.end());
    return compile_pipeline(pipeline, arguments, request_);
}

std::vector<Var> loop_variables(size_t count) {
    std::vector<Var> variables;
    variables.reserve(count);
    for (size_t i = 0; i < count; ++i) {
        variables.emplace_back("x" + std::to_string(i));
    }
    return variables;
}

Halide::TailStrategy tail_for(Size extent) {
    return extent.is_known() ? Halide::TailStrategy::ShiftInwards : Halide::TailStrategy::GuardWithIf;
}

void run_in_tasks(Func &func, const std::vector<Var> &loops, const Sizes &steps, TaskCut cut) {
    if (task_count(steps, cut).is(1)) {
        return;
    }
    const Var task("task");
    func.split(loops[cut.loop], task, loops[cut.loop], i32(cut.steps), Halide::TailStrategy::GuardWithIf);
    for (size_t outer = cut.loop + 1; outer < loops.size(); ++outer) {
        func.fuse(task, loops[outer], task);
    }
    func.never_partition({task}).parallel(task);
}

}  // namespace tilewright
