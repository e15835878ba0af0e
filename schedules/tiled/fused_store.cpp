#include "schedules/tiled/fused_store.h"

#include <cmath>

#include "generators/elements.h"
#include "generators/ieee.h"
#include "generators/steps.h"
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

Expr apply_fused_steps(const Problem &problem, const Expr &value, const ResultIndex &index,
                       const std::vector<Halide::Func> &operands, const Halide::Target &target) {
    const Chain &chain = problem.fusion().chain;
    if (chain.empty()) {
        return value;
    }
    const Sizes shape = Dimensions(problem).result;
    const Expr channels = i32(shape[1]);
    const Expr channel = Halide::unsafe_promise_clamped(
        index.runs_on ? index.channel % channels : index.channel, 0, channels - 1);
    const Expr image = Halide::unsafe_promise_clamped(index.image, 0, i32(shape[0]) - 1);
    std::vector<Expr> values;
    for (const auto &[kind, type, strides] : chain.operands) {
        const BufferIndex place =
            kind == StepOperand::full
                ? result_element(tensor_layout(shape, problem.layout, type), shape[1], index)
            : kind == StepOperand::image_channel
                ? BufferIndex{Halide::unsafe_promise_clamped(image * channels + channel, 0,
                                                             i32(shape[0] * shape[1]) - 1)}
                : BufferIndex{kind == StepOperand::channel ? channel : 0};
        values.push_back(to_f32(operands[values.size()](place), type, target));
    }
    // The steps keep NaN, but LLVM takes a sum never to be one, and may rewrite them so that they lose it.
    return ieee::choose(ieee::is_nan(value), value, apply_chain(chain, value, values));
}

}  // namespace tilewright
