#include "harness/check/ops/streaming.h"

#include <algorithm>
#include <numeric>

namespace tilewright {
namespace {

DataType draw_type(Dice &dice) {
    return dice.up_to(dice.one_in(6) ? DataType::i64 : dice.one_in(2) ? DataType::bf16 : DataType::f32);
}

}  // namespace

Shape draw_strides(const Shape &shape, Dice &dice, bool may_repeat) {
    Shape order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    for (int64_t swaps = dice.between(0, 2); swaps > 0; --swaps) {
        const int64_t first = dice.between(0, std::ssize(order) - 1);
        std::swap(order[first], order[dice.between(0, std::ssize(order) - 1)]);
    }
    Shape strides(shape.size());
    int64_t span = 1;
    for (const int64_t axis : order) {
        if (!may_repeat || !dice.one_in(5)) {
            span *= dice.one_in(8) ? 2 : 1;
            strides[axis] = dice.one_in(8) ? -span : span;
            span *= shape[axis] + (dice.one_in(4) ? 3 : 0);
        }
    }
    return strides;
}

double plain_sum(const std::vector<double> &values) {
    return sum_over(values, std::identity());
}

double finite_magnitude(const std::vector<double> &values) {
    return sum_over(values, [](double x) { return std::isfinite(x) ? std::abs(x) : 0; });
}

size_t search(const std::vector<double> &values, bool wants_largest, bool wants_last) {
    const auto is_better = [&](double a, double b) {
        return !std::isnan(b) && (std::isnan(a) || (wants_largest ? a > b : a < b));
    };
    size_t best = 0;
    for (size_t i = 1; i < values.size(); ++i) {
        best = (wants_last ? !is_better(values[best], values[i]) : is_better(values[i], values[best])) ? i
                                                                                                       : best;
    }
    return best;
}

std::vector<Estimate> operands_at(std::span<const Tensor> tensors, std::span<const int64_t> index) {
    std::vector<Estimate> values;
    values.reserve(tensors.size());
    for (const Tensor &tensor : tensors) {
        values.push_back(tensor.at(flat_index(tensor.shape, index)));
    }
    return values;
}

void draw_input(Streaming &op, int64_t rank, int64_t most_extent, Dice &dice) {
    op.input.resize(rank);
    std::ranges::generate(op.input, [&] { return dice.size(most_extent); });
    op.dtype = draw_type(dice);
}

void draw_placing(Streaming &op, const Shape &output, Dice &dice) {
    op.output_type = dice.one_in(3) ? draw_type(dice) : op.default_output_type();
    if (dice.one_in(3)) {
        op.input_strides = draw_strides(op.input, dice, true);
    }
    if (dice.one_in(3)) {
        op.output_strides = draw_strides(output, dice, false);
    }
}

Chain draw_chain(const Shape &shape, Dice &dice) {
    Chain chain;
    for (int64_t count = dice.between(0, 3); std::ssize(chain.steps) < count;) {
        const int latest = static_cast<int>(chain.steps.size());
        int next_operand = static_cast<int>(chain.operands.size());
        ChainStep step = {dice.up_to(StepFunction::where), {{StepArgument::value, latest}}};
        const StepTraits::Takes takes = traits_of(step.function).takes;
        if (takes == StepTraits::integers || (takes == StepTraits::both && dice.one_in(4))) {
            step.type =
                std::array{DataType::u8, DataType::i8, DataType::i32, DataType::i64}[dice.between(0, 3)];
        }
        while (std::ssize(step.arguments) < arity(step.function)) {
            StepArgument argument = {dice.up_to(StepArgument::operand)};
            if (argument.kind == StepArgument::number) {
                argument.constant = static_cast<double>(dice.between(step.type == DataType::u8 ? 0 : -8, 8)) /
                                    (is_integer(step.type) ? 1 : 4);
            } else if (argument.kind == StepArgument::value) {
                argument.index = static_cast<int>(dice.between(0, latest));
            } else {
                const StepOperand::Kind kind = dice.up_to(StepOperand::strided);
                chain.operands.push_back(
                    {kind, draw_type(dice),
                     kind == StepOperand::strided ? draw_strides(shape, dice, true) : Shape{}});
            }
            step.arguments.insert(dice.one_in(4) ? step.arguments.begin() : step.arguments.end(), argument);
        }
        // Operands are numbered in the order in which they are mentioned.
        for (StepArgument &argument : step.arguments) {
            argument.index = argument.kind == StepArgument::operand ? next_operand++ : argument.index;
        }
        chain.steps.push_back(step);
    }
    return chain;
}

}  // namespace tilewright
