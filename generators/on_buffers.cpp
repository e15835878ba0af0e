#include "generators/on_buffers.h"

#include "generators/memory.h"
#include "problem/operands.h"

namespace tilewright {
namespace {

using Halide::Func;

Func output_in(const Func &buffer, const Problem &problem) {
    return tensor_in(buffer, Dimensions(problem).output, problem.layout_of_output(), problem.dtype);
}

// Their buffers are the last of the inputs.
StepOperands step_operands_in(const std::vector<Func> &inputs, const Problem &problem) {
    auto buffer = inputs.end() - std::ssize(problem.step_operands());
    StepOperands operands;
    for (const Operand &operand : call_operands(problem)) {
        if (operand.role == Role::step) {
            operands.push_back(tensor_in(*buffer++, operand.shape, operand.layout, operand.type));
        }
    }
    return operands;
}

}  // namespace

Definition define_on_buffers(const Problem &problem, const std::vector<Func> &inputs) {
    const Dimensions sizes(problem);
    const Func source = tensor_in(inputs[0], sizes.source, problem.layout_of_source(), problem.dtype);
    const auto stored = [&](const Func &result) {
        return stored_tensor(result, sizes.result, problem.layout_of_result(), problem.dtype);
    };
    if (problem.is_pad()) {
        return {{}, {stored(problem.op == Op::pad ? pad(problem, source) : pad_grad(problem, source))}};
    }
    if (problem.is_weight_gradient()) {
        const SumOfProducts stages = conv_grad_weight(problem, source, output_in(inputs[1], problem));
        Definition definition = {stages, {stored_weight(stages.output, problem)}};
        if (problem.bias != Bias::none) {
            definition.outputs.push_back(grad_bias_on_buffer(problem, inputs[1]));
        }
        return definition;
    }
    const Func weight = weight_in(inputs[1], problem);
    const Func bias = problem.bias == Bias::none ? Func() : bias_in(inputs[2], problem);
    const StepOperands operands = step_operands_in(inputs, problem);
    const SumOfProducts stages = problem.op == Op::conv ? conv(problem, source, weight, bias, operands)
                                 : problem.op == Op::conv_transpose
                                     ? conv_transpose(problem, source, weight, bias, operands)
                                     : conv_grad_input(problem, source, weight);
    return {stages, {stored(stages.output)}};
}

Func grad_bias_on_buffer(const Problem &problem, const Func &grad_output) {
    return conv_grad_bias(problem, output_in(grad_output, problem));
}

Func moments_on_buffer(const Problem &problem, const Func &output) {
    return moments(problem, output_in(output, problem));
}

}  // namespace tilewright
