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
        stored(values.args()) = reinterpret(storage_type(shape.type), values(values.args()));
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

void define_packing(const Convolution &problem, PipelineBuilder &builder) {
    const std::vector<Operand> tensors = problem.weights();
    const Halide::Var i("i");
    const Expr weights = i32(tensors[0].elements);
    Expr value = widened(builder.inputs[0](min(i, weights - 1)));
    if (problem.bias != Bias::none) {
        const Expr channel = clamp(i - weights, 0, i32(tensors[1].elements) - 1);
        value = strict_float(select(i < weights, value, widened(builder.inputs[1](channel))));
    }
    Func packed("packed");
    packed(i) = value;
    builder.output(packed);
}

void define_computing(const Convolution &problem, const DefinitionPlan &plan, PipelineBuilder &builder) {
    std::vector<Func> inputs = builder.inputs;
    if (problem.packs_weights()) {
        const Halide::Var i("i");
        Func bias("bias");
        bias(i) = inputs[1](i32(problem.weights().front().elements) + i);
        inputs.insert(inputs.begin() + 2, bias);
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
