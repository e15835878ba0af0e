#include "generators/on_buffers.h"

#include "generators/memory.h"
#include "problem/operands.h"

namespace tilewright {
namespace {

using Halide::Func;

Func output_in(const Func &buffer, const Convolution &problem) {
    return tensor_in(buffer, Dimensions(problem).output, problem.layout_of_output(), problem.dtype);
}

// Their buffers are the last of the inputs.
StepOperands step_operands_in(const std::vector<Func> &inputs, const Convolution &problem) {
    auto buffer = inputs.end() - static_cast<ptrdiff_t>(problem.fusion.operand_count());
    StepOperands operands;
    for (const Operand &operand : problem.operands()) {
        if (operand.role == Role::step) {
            operands.push_back(tensor_in(*buffer++, operand.shape, operand.layout, operand.type));
        }
    }
    return operands;
}

}  // namespace

Definition define_on_buffers(const Convolution &problem, const std::vector<Func> &inputs) {
    const Dimensions sizes(problem);
    const Func source = tensor_in(inputs[0], sizes.source, problem.layout_of_source(), problem.dtype);
    if (problem.is_weight_gradient()) {
        const SumOfProducts stages = conv_grad_weight(problem, source, output_in(inputs[1], problem));
        Definition definition = {stages, {stored_weight(stages.output, problem)}};
        if (problem.bias != Bias::none) {
            definition.outputs.push_back(grad_bias_on_buffer(problem, inputs[1]));
        }
        return definition;
    }
    const Func weight = weight_in(inputs[1], problem);
    auto next = inputs.begin() + 2;
    const Func bias = problem.bias == Bias::none ? Func() : by_channel_in(*next++, problem);
    ZeroPoints zero_points;
    zero_points.weight = problem.quantisation.weight_zero_point ? Func() : by_channel_in(*next++, problem);
    zero_points.input = problem.quantisation.input_zero_point ? Func() : *next;
    const StepOperands operands = step_operands_in(inputs, problem);
    const SumOfProducts stages = problem.kind == Convolution::forward
                                     ? conv(problem, source, weight, bias, operands, zero_points)
                                 : problem.kind == Convolution::transpose
                                     ? conv_transpose(problem, source, weight, bias, operands, zero_points)
                                     : conv_grad_input(problem, source, weight);
    return {stages, {stored_tensor(stages.output, sizes.result, problem.layout_of_result(), problem.dtype)}};
}

Definition define_on_buffers(const Pad &problem, const std::vector<Func> &inputs) {
    const Dimensions sizes(problem);
    const Func source = tensor_in(inputs[0], sizes.source, problem.layout, problem.dtype);
    const Func result = problem.is_gradient() ? pad_grad(problem, source) : pad(problem, source);
    return {{}, {stored_tensor(result, sizes.result, problem.layout, problem.dtype)}};
}

Func grad_bias_on_buffer(const Convolution &problem, const Func &grad_output) {
    return conv_grad_bias(problem, output_in(grad_output, problem));
}

Func moments_on_buffer(const Convolution &problem, const Func &output) {
    return moments(problem, output_in(output, problem));
}

}  // namespace tilewright
