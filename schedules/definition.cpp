#include "schedules/definition.h"

#include "generators/elements.h"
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
void schedule_sums(const Problem &problem, const PlainPlan &plan, SumOfProducts stages, const Func &output) {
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
    Func input(const std::string &name, const BufferShape &shape) {
        Halide::ImageParam buffer(buffer_type(shape.type), i32(std::ssize(shape.extents)), name);
        set_dense_bounds(buffer, shape);
        arguments_.push_back(buffer);
        return typed(buffer, shape.type, name);
    }

    static Func typed(const Func &buffer, DataType type, const std::string &name) {
        Func values(name + "_values");
        values(Halide::_) = reinterpret(element_type(type), buffer(Halide::_));
        return values;
    }

    static Func output(const Func &values, const BufferShape &shape) {
        Func stored("written");
        stored(values.args()) = reinterpret(storage_type(shape.type), values(values.args()));
        Halide::OutputImageParam buffer = stored.output_buffer();
        set_dense_bounds(buffer, shape);
        return stored;
    }

    GeneratedPipeline compile(Halide::Pipeline pipeline, const Halide::Target &target,
                              const std::string &name, const std::string &autoschedule = "") {
        Sizes sizes;
        for (const auto &[size, parameter] : take_size_parameters()) {
            arguments_.push_back(parameter);
            sizes.push_back(size);
        }
        return {pipeline.compile_to_module(arguments_, name, target, Halide::LinkageType::ExternalPlusArgv),
                sizes, autoschedule, pipeline.outputs().size() > 1};
    }

private:
    std::vector<Halide::Argument> arguments_;
};

}  // namespace

void schedule_definition(const Problem &problem, const DefinitionPlan &plan, const Definition &definition,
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

GeneratedPipeline generate_definition(const Problem &problem, const Plan &plan, const Halide::Target &target,
                                      const std::string &name) {
    const Signature signature = make_signature(problem, plan);
    PipelineBuilder builder;
    std::vector<Func> inputs = {builder.input("source", signature.source)};
    if (problem.is_weight_gradient()) {
        inputs.push_back(builder.input("grad_output", signature.result));
    } else if (problem.packs_weights()) {
        const Halide::Var i("i");
        const Func packed = builder.input("packed", signature.packed);
        Func bias("bias");
        bias(i) = packed(i32(signature.weight.elements()) + i);
        inputs.insert(inputs.end(), {packed, bias});
    }
    for (const OperandBuffer &operand : signature.operands) {
        inputs.push_back(builder.input(operand.name, operand.shape));
    }
    const Definition definition = define_on_buffers(problem, inputs);
    const Func output = PipelineBuilder::output(
        definition.outputs.front(), problem.is_weight_gradient() ? signature.weight : signature.result);

    const auto &own = std::get<DefinitionPlan>(plan);
    schedule_definition(problem, own, definition, output);
    const auto *autoscheduler = std::get_if<AutoschedulerPlan>(&own.loops);
    const Halide::Pipeline pipeline(output);
    const std::string chosen = autoscheduler == nullptr ? "" : autoschedule(pipeline, target, *autoscheduler);
    if (signature.moments.empty()) {
        return builder.compile(pipeline, target, name, chosen);
    }
    // The moments stay in scalar loops, since Halide would take vectors of `output` to be aligned.
    const Func stored = PipelineBuilder::typed(output, signature.result.type, "written");
    const Func moments = PipelineBuilder::output(moments_on_buffer(problem, stored), signature.moments);
    return builder.compile(Halide::Pipeline({output, moments}), target, name, chosen);
}

GeneratedPipeline generate_definition_packing(const Problem &problem, const Plan &plan,
                                              const Halide::Target &target, const std::string &name) {
    const Signature signature = make_signature(problem, plan);
    PipelineBuilder builder;
    const Halide::Var i("i");
    const Expr weights = i32(signature.weight.elements());
    Expr value = widened(builder.input("weight", signature.weight)(min(i, weights - 1)));
    if (problem.bias != Bias::none) {
        const Expr channel = clamp(i - weights, 0, i32(signature.bias.elements()) - 1);
        value =
            strict_float(select(i < weights, value, widened(builder.input("bias", signature.bias)(channel))));
    }
    Func packed("packed");
    packed(i) = value;
    return builder.compile(PipelineBuilder::output(packed, signature.packed), target, name);
}

GeneratedPipeline generate_definition_bias_gradient(const Problem &problem, const Plan &plan,
                                                    const Halide::Target &target, const std::string &name) {
    const Signature signature = make_signature(problem, plan);
    PipelineBuilder builder;
    const Func grad_bias = grad_bias_on_buffer(problem, builder.input("grad_output", signature.result));
    Func output = PipelineBuilder::output(grad_bias, signature.bias);
    return builder.compile(output.parallel(output.args().front()), target, name);
}

}  // namespace tilewright
