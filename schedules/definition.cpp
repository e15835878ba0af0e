#include "schedules/definition.h"

#include "problem/operands.h"
#include "schedules/autoscheduler.h"
#include "schedules/plain.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

// Scalar loops, with a plane of the output to each task.
void schedule_naive(Func output) {
    const std::vector<Halide::Var> axes = output.args();
    if (axes.size() > 1) {
        for (size_t axis = axes.size() - 1; axis > 2; --axis) {
            output.fuse(axes[axis - 1], axes.back(), axes.back());
        }
        output.parallel(axes.back());
    }
    output.never_partition_all();
}

bool ends_in_pad_grad(const SumOfProducts &stages) {
    return stages.output.name() != stages.result.name();
}

// An Ascend layout and a gradient's `padding_mode` each need one more pass over the finished sums.
void schedule_sums(const Op &problem, const PlainPlan &plan, SumOfProducts stages, const Func &output) {
    if (problem.layout != Layout::ascend && !ends_in_pad_grad(stages)) {
        schedule_plain(plan, stages, output);
        return;
    }
    schedule_plain(plan, stages, stages.result.compute_root());
    schedule_naive(output);
}

// A Func with an update cannot be inlined, and left alone it would be computed anew for each element.
void compute_scatter_once(Func stored) {
    if (stored.has_update_definition()) {
        stored.compute_root().update().unscheduled();
    }
}

// The runtime passes f16 and bf16 as uint16_t, and the definitions hold them in Halide's own types.
class PipelineBuilder {
public:
    explicit PipelineBuilder(const PipelineRequest &request) : request_(request) {
        for (const auto &[role, pointer, shape, offset] : request.pipeline.inputs) {
            Halide::ImageParam buffer(buffer_type(shape.type), i32(std::ssize(shape.extents)), role);
            set_dense_bounds(buffer, shape);
            arguments_.push_back(buffer);
            inputs.push_back(typed(buffer, shape.type, role));
        }
    }

    static Func typed(const Func &buffer, DataType type, const std::string &name) {
        Func values(name + "_values");
        values(Halide::_) = reinterpret(element_type(type), buffer(Halide::_));
        return values;
    }

    // Stores the values in the next of the pipeline's outputs.
    Func output(const Func &values) {
        const BufferShape &shape = request_.pipeline.outputs[outputs_.size()].shape;
        Func stored("written");
        stored(values.args()) = reinterpret(buffer_type(shape.type), values(values.args()));
        Halide::OutputImageParam buffer = stored.output_buffer();
        set_dense_bounds(buffer, shape);
        return outputs_.emplace_back(stored);
    }

    Func scheduled_output(const Op &problem, const DefinitionPlan &plan, const Definition &definition) {
        const Func stored = output(definition.outputs.front());
        schedule_definition(problem, plan, definition, stored);
        if (const auto *autoscheduler = std::get_if<AutoschedulerPlan>(&plan.loops)) {
            chosen_ = autoschedule(Halide::Pipeline(stored), request_.target, *autoscheduler);
        }
        return stored;
    }

    GeneratedPipeline compile() const {
        GeneratedPipeline generated = compile_pipeline(Halide::Pipeline(outputs_), arguments_, request_);
        generated.autoschedule = chosen_;
        return generated;
    }

    std::vector<Func> inputs;

private:
    const PipelineRequest &request_;
    std::vector<Halide::Argument> arguments_;
    std::vector<Func> outputs_;
    std::string chosen_;
};

// The packed weights hold each tensor in turn, in f32 or as the bits of an i32.
void define_packing(const Convolution &problem, PipelineBuilder &builder) {
    const Halide::Var i("i");
    auto input = builder.inputs.begin();
    Expr bits;
    Size first = 0;
    for (const Operand &tensor : problem.weights()) {
        if (!tensor.is_absent()) {
            const Expr value = (*input++)(clamp(i - i32(first), 0, i32(tensor.elements) - 1));
            const Expr own =
                problem.is_quantised() ? wrapping(value) : Halide::reinterpret<uint32_t>(widened(value));
            bits = bits.defined() ? select(i < i32(first), bits, own) : own;
            first = first + tensor.elements;
        }
    }
    Func packed("packed");
    packed(i) = bits;
    builder.output(packed);
}

std::vector<Func> unpacked(const Convolution &problem, const Func &packed) {
    const Halide::Var i("i");
    std::vector<Func> tensors;
    Size first = 0;
    for (const Operand &tensor : problem.weights()) {
        if (!tensor.is_absent()) {
            const Expr value = packed(i32(first) + i);
            tensors.emplace_back("packed_" + tensor.name)(i) =
                problem.is_quantised() ? Halide::reinterpret<int32_t>(value) : value;
            first = first + tensor.elements;
        }
    }
    return tensors;
}

void define_computing(const Convolution &problem, const DefinitionPlan &plan, PipelineBuilder &builder) {
    std::vector<Func> inputs = builder.inputs;
    if (problem.packs_weights()) {
        const std::vector<Func> weights = unpacked(problem, inputs[1]);
        inputs.insert(inputs.erase(inputs.begin() + 1), weights.begin(), weights.end());
    }
    const Func output = builder.scheduled_output(problem, plan, define_on_buffers(problem, inputs));
    if (problem.fusion.moments) {
        // The moments stay in scalar loops, since Halide would take vectors of `output` to be aligned.
        builder.output(
            moments_on_buffer(problem, PipelineBuilder::typed(output, problem.result_type(), "written")));
    }
}

}  // namespace

void schedule_definition(const Op &problem, const DefinitionPlan &plan, const Definition &definition,
                         const Func &output) {
    if (std::holds_alternative<AutoschedulerPlan>(plan.loops)) {
        return;
    }
    compute_scatter_once(definition.outputs.front());
    if (const auto *plain = std::get_if<PlainPlan>(&plan.loops); plain != nullptr && definition.stages) {
        schedule_sums(problem, *plain, *definition.stages, output);
    } else if (const auto *rows = std::get_if<PlainPadPlan>(&plan.loops)) {
        schedule_rows(*rows, output);
    } else {
        if (definition.stages && ends_in_pad_grad(*definition.stages)) {
            schedule_naive(Func(definition.stages->result).compute_root());
        }
        schedule_naive(output);
    }
}

GeneratedPipeline generate_definition(const Convolution &problem, const DefinitionPlan &plan,
                                      const PipelineRequest &request) {
    PipelineBuilder builder(request);
    if (request.pipeline.job == KernelPipeline::pack) {
        define_packing(problem, builder);
    } else if (request.pipeline.job == KernelPipeline::bias) {
        Func output = builder.output(grad_bias_on_buffer(problem, builder.inputs[0]));
        output.parallel(output.args().front());
    } else {
        define_computing(problem, plan, builder);
    }
    return builder.compile();
}

GeneratedPipeline generate_definition(const Pad &problem, const DefinitionPlan &plan,
                                      const PipelineRequest &request) {
    PipelineBuilder builder(request);
    builder.scheduled_output(problem, plan, define_on_buffers(problem, builder.inputs));
    return builder.compile();
}

}  // namespace tilewright
