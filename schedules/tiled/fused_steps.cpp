#include "schedules/tiled/fused_steps.h"

#include <span>

#include "generators/chain.h"
#include "generators/elements.h"
#include "generators/epilogue.h"
#include "generators/numerics.h"
#include "generators/quantisation.h"
#include "problem/dimensions.h"

namespace tilewright {

using Halide::Expr;

BufferIndex result_element(TensorLayout layout, Size channels, ResultIndex index) {
    if (index.runs_on && layout.axes.back().stride.is_same_as(channels)) {
        layout.axes[1].stride =
            1;  // A row has no gaps, so its vectors stay dense from one pixel into the next.
    } else if (index.runs_on) {
        index.width += index.channel / i32(channels);
        index.channel = index.channel % i32(channels);
    }
    return element_at(layout, index.image, index.channel, index.depth, index.height, index.width);
}

namespace {

// Reads a chain's operands, for one element of a tensor of this shape.
std::vector<Expr> operand_values(const Chain &chain, const Sizes &shape, Layout layout,
                                 const ResultIndex &index, std::span<const Halide::Func> operands,
                                 const Halide::Target &target) {
    const Expr channels = i32(shape[1]);
    const Expr channel = Halide::unsafe_promise_clamped(
        index.runs_on ? index.channel % channels : index.channel, 0, channels - 1);
    const Expr image = Halide::unsafe_promise_clamped(index.image, 0, i32(shape[0]) - 1);
    std::vector<Expr> values;
    for (const auto &[kind, type, strides] : chain.operands) {
        const BufferIndex place = kind == StepOperand::full
                                      ? result_element(tensor_layout(shape, layout, type), shape[1], index)
                                  : kind == StepOperand::image_channel
                                      ? BufferIndex{Halide::unsafe_promise_clamped(
                                            image * channels + channel, 0, i32(shape[0] * shape[1]) - 1)}
                                      : BufferIndex{kind == StepOperand::channel ? channel : 0};
        values.push_back(to_f32(operands[values.size()](place), type, target));
    }
    return values;
}

std::vector<Expr> result_operands(const Convolution &problem, const ResultIndex &index,
                                  std::span<const Halide::Func> operands, const Halide::Target &target) {
    const Chain &chain = problem.fusion.chain;
    return operand_values(chain, Dimensions(problem).result, problem.layout_of_result(), index,
                          operands.last(chain.operands.size()), target);
}

}  // namespace

ReadElement source_reader(const Convolution &problem, const Load &load, const Halide::Target &target,
                          const std::vector<Halide::Func> &operands) {
    return [=](const ElementIndex &at) {
        const Fusion &fusion = problem.fusion;
        std::vector<int64_t> factors = fusion.upsampling;
        factors.insert(factors.begin(), 3 - factors.size(), 1);
        const auto original = [](const Expr &index, int64_t factor) {
            return factor == 1 ? index : index / i32(factor);
        };
        Expr stored =
            load(element_at(source_layout(problem), at.image, at.channel, original(at.depth, factors[0]),
                            original(at.height, factors[1]), original(at.width, factors[2])));
        if (fusion.input_chain.empty()) {
            return stored;
        }
        const Expr value = to_f32(stored, problem.dtype, target);
        const std::vector<Expr> values = operand_values(fusion.input_chain, Dimensions(problem).source,
                                                        problem.layout, {at}, operands, target);
        return narrow(apply_chain(fusion.input_chain, value, values), problem.dtype, target);
    };
}

Expr apply_fused_steps(const Convolution &problem, const Expr &value, const ResultIndex &index,
                       const std::vector<Halide::Func> &operands, const Halide::Target &target) {
    const Chain &chain = problem.fusion.chain;
    return chain.empty()
               ? value
               : apply_steps_to_sum(chain, value, result_operands(problem, index, operands, target));
}

Expr requantised(const Convolution &problem, const Expr &sum, const ResultIndex &index,
                 const std::vector<Halide::Func> &operands, const Halide::Target &target) {
    return requantised(problem, sum, result_operands(problem, index, operands, target));
}

}  // namespace tilewright
