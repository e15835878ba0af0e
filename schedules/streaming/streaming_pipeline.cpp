#include "schedules/streaming/streaming_pipeline.h"

#include "generators/elements.h"
#include "schedules/tiling/plan/loop_nest.h"

namespace tilewright {

using Halide::Func;
using Halide::Var;

StreamingPipeline::StreamingPipeline(const Problem &problem, const Plan &plan, const Halide::Target &target)
    : buffers_(make_signature(problem, plan).operands), target_(target) {
    for (const Operand &operand : call_operands(problem)) {
        if (!operand.is_written()) {
            const BufferShape &shape = buffers_[inputs_.size()].shape;
            set_dense_bounds(
                inputs_.emplace_back(buffer_type(shape.type), i32(std::ssize(shape.extents)), operand.name),
                shape);
        }
    }
}

Func StreamingPipeline::in_f32(size_t operand) const {
    const std::vector<Var> x = loop_variables(inputs_[operand].dimensions());
    Func wide(buffers_[operand].name + "_f32");
    wide(x) = to_f32(inputs_[operand](x), buffers_[operand].shape.type, target_);
    return wide;
}

GeneratedPipeline StreamingPipeline::compile(const Func &output, const std::string &name) const {
    // Halide holds a second output to the bounds of the first, but not to its strides.
    std::vector<Halide::OutputImageParam> outputs = output.output_buffers();
    const BufferShape &shape = buffers_.back().shape;
    set_dense_bounds(outputs.front(), shape);
    for (int i = 0; i < std::ssize(shape.strides); ++i) {
        outputs.back().dim(i).set_stride(i32(shape.strides[i]));
    }

    Halide::Pipeline pipeline(output);
    add_peepholes(pipeline);
    std::vector<Halide::Argument> arguments(inputs_.begin(), inputs_.end());
    Sizes sizes;
    for (const auto &[size, parameter] : take_size_parameters()) {
        arguments.push_back(parameter);
        sizes.push_back(size);
    }
    return {pipeline.compile_to_module(arguments, name, target_, Halide::LinkageType::ExternalPlusArgv),
            sizes, "", output.outputs() == 2};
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
