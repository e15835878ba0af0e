#include <algorithm>
#include <numeric>

#include "harness/check/ops/streaming.h"

namespace tilewright {
namespace {

void draw_fusion(Convolution &op, Dice &dice) {
    Fusion &fusion = op.fusion;
    fusion.chain = draw_chain(op.input, dice);
    for (StepOperand &operand : fusion.chain.operands) {
        operand = {std::min(operand.kind, StepOperand::full), operand.type, {}};
    }
    const int64_t outputs = op.kind == Convolution::forward ? op.weight[0] : op.weight[1] * op.groups;
    if (dice.one_in(2)) {
        fusion.input_chain = draw_chain(op.input, dice);
        for (StepOperand &operand : fusion.input_chain.operands) {
            operand = {std::min(operand.kind, StepOperand::image_channel), operand.type, {}};
        }
    }
    if (dice.one_in(4)) {
        fusion.upsampling.resize(op.spatial_rank());
        std::ranges::generate(fusion.upsampling, [&] { return dice.between(1, 3); });
        fusion.upsampling.back() = dice.between(2, 3);
    }
    if (dice.one_in(3)) {
        fusion.moments = {std::gcd(outputs, dice.size(outputs)), dice.one_in(2) ? 1e-5F : 0};
    }
    fusion.input_within = dice.one_in(3) ? op.input[1] + dice.size(40) : 0;
    fusion.output_within = dice.one_in(3) ? outputs + dice.size(40) : 0;
    if (op.dtype != DataType::f32 && dice.one_in(4)) {
        fusion.output_type = DataType::f32;
    }
}

// This keeps whatever else has been drawn, if a quantised convolution takes it.
void draw_quantisation(Convolution &op, Dice &dice) {
    const auto byte_type = [&] { return dice.one_in(2) ? DataType::u8 : DataType::i8; };
    const auto zero_point = [&](DataType type) -> std::optional<int64_t> {
        switch (dice.between(0, 4)) {
        case 0: return std::nullopt;
        case 1: return dice.one_in(2) ? least_of(type) : most_of(type);
        case 2: return dice.between(least_of(type), most_of(type));
        default: return most_of(type) - INT8_MAX;
        }
    };
    op.dtype = byte_type();
    const DataType weight_type = byte_type();
    op.quantisation = {weight_type, zero_point(op.dtype), zero_point(weight_type)};
    if (dice.one_in(3)) {
        const int64_t centre = op.quantisation.weight_zero_point.value_or(most_of(weight_type) - INT8_MAX);
        const auto reach = [&] { return dice.one_in(2) ? largest_reduced_weight : dice.between(1, 100); };
        op.quantisation.promised_range = {std::max(centre - reach(), least_of(weight_type)),
                                          std::min(centre + reach(), most_of(weight_type))};
    }
    op.bias = std::min(op.bias, Bias::tensor_type);
    op.activation = Activation::none;
    op.slope = 0;

    Fusion &fusion = op.fusion;
    fusion.input_chain = {};
    fusion.moments.reset();
    fusion.output_type = dice.one_in(2) ? std::nullopt : std::optional(DataType::f32);
    if (dice.one_in(2)) {
        // The sums are scaled by channel first, and at the end rounded and perhaps moved.
        Chain &chain = fusion.chain;
        for (ChainStep &step : chain.steps) {
            for (StepArgument &argument : step.arguments) {
                argument.index += argument.kind == StepArgument::number ? 0 : 1;
            }
        }
        chain.operands.insert(chain.operands.begin(), {StepOperand::channel, DataType::f32, {}});
        chain.steps.insert(chain.steps.begin(),
                           {StepFunction::mul, {{StepArgument::value, 0}, {StepArgument::operand, 0}}});
        chain.steps.push_back(
            {StepFunction::round, {{StepArgument::value, static_cast<int>(chain.steps.size())}}});
        if (dice.one_in(2)) {
            const bool is_operand = dice.one_in(2);
            const StepArgument zero =
                is_operand
                    ? StepArgument{StepArgument::operand, static_cast<int>(chain.operands.size())}
                    : StepArgument{StepArgument::number, 0, static_cast<double>(dice.between(-600, 600)) / 2};
            chain.operands.resize(chain.operands.size() + (is_operand ? 1 : 0),
                                  {dice.up_to(StepOperand::full), dice.up_to(DataType::i32), {}});
            chain.steps.push_back(
                {StepFunction::add, {{StepArgument::value, static_cast<int>(chain.steps.size())}, zero}});
        }
        fusion.output_type = byte_type();
    }
}

}  // namespace

ReferenceShapes shapes_of(const Convolution &op) {
    const bool transposed = op.kind == Convolution::transpose;
    Shape output = op.input;
    output[1] = transposed ? op.weight[1] * op.groups : op.weight[0];
    for (size_t i = 0; i < op.padding.size(); ++i) {
        const int64_t extent = op.input[i + 2] * op.fusion.upsampling_along(i);
        const int64_t padding = op.padding[i].begin + op.padding[i].end;
        const int64_t reach = op.dilation[i] * (op.weight[i + 2] - 1);
        output[i + 2] = transposed ? (extent - 1) * op.stride[i] - padding + reach + op.output_padding[i] + 1
                                   : (extent + padding - reach - 1) / op.stride[i] + 1;
    }
    return op.is_weight_gradient()  ? ReferenceShapes{op.input, output, op.weight}
           : op.is_input_gradient() ? ReferenceShapes{output, op.weight, op.input}
                                    : ReferenceShapes{op.input, op.weight, output};
}

void bring_into_range(const Convolution &op, Operands &operands) {
    if (const std::optional<ByteRange> range = op.quantisation.promised_range) {
        for (float &weight : operands.weight.values) {
            weight = std::clamp(weight, static_cast<float>(range->least), static_cast<float>(range->most));
        }
        operands.weight.wholes.clear();
    }
}

void draw(Convolution &op, Dice &dice, const DrawLimits &limits) {
    op.groups = dice.mostly_one(std::min<int64_t>(limits.channels, 64));
    const int64_t inputs = dice.size(limits.channels / op.groups);
    const int64_t outputs = dice.size(limits.channels / op.groups);
    const bool transposed = op.kind == Convolution::transpose;
    op.input = {dice.mostly_one(32), inputs * op.groups};
    op.weight = transposed ? Shape{inputs * op.groups, outputs} : Shape{outputs * op.groups, inputs};
    for (int64_t axes = dice.between(1, 3); axes > 0; --axes) {
        op.input.push_back(dice.size(limits.extent));
        op.weight.push_back(dice.between(0, 1) == 0 ? 3 : dice.size(9));
        op.stride.push_back(dice.mostly_one(8));
        op.dilation.push_back(dice.mostly_one(12));
        op.padding.push_back({dice.between(0, 3), dice.between(0, 3)});
        op.output_padding.push_back(transposed ? dice.between(0, op.stride.back() - 1) : 0);
    }
    op.mode = transposed ? PadMode::constant : dice.up_to(PadMode::circular);
    op.bias = op.is_input_gradient() ? Bias::none
                                     : dice.up_to(op.dtype == DataType::f32 ? Bias::tensor_type : Bias::f32);
    op.activation = op.is_gradient() ? Activation::none : dice.up_to(Activation::silu);
    op.slope = op.activation == Activation::leaky_relu ? 1 / static_cast<float>(dice.size(100)) : 0;
    op.math = dice.up_to(Math::hf32);
    if (limits.has_network_steps && !op.is_gradient() && dice.between(0, 1) == 0) {
        draw_fusion(op, dice);
    }
    if (limits.has_network_steps && !op.is_gradient() && dice.one_in(3)) {
        draw_quantisation(op, dice);
    }
    if (dice.between(0, 5) == 0) {
        op.output_layout =
            op.layout == Layout::channels_first ? Layout::channels_last : Layout::channels_first;
    }
}

}  // namespace tilewright
