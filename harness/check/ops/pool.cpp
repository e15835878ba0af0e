#include "harness/check/ops/streaming.h"

namespace tilewright {
namespace {

Estimate pool_at(const Pool &op, const Tensor &source, std::span<const int64_t> index) {
    Reach reach;
    reach.extend(source.shape[0], index[0]);
    reach.extend(source.shape[1], index[1]);
    double padded_count = 1;
    for (size_t i = 0; i < op.windows.size(); ++i) {
        const auto &[kernel, stride, dilation, begin, end] = op.windows[i];
        const int64_t extent = source.shape[i + 2];
        std::vector<Reach::Element> taps;
        int padded_taps = 0;
        for (int64_t tap = 0; tap < kernel; ++tap) {
            const int64_t at = index[i + 2] * stride - begin + tap * dilation;
            padded_taps += at < extent + end ? 1 : 0;
            if (at >= 0 && at < extent) {
                taps.push_back({at});
            }
        }
        reach.extend(extent, taps);
        padded_count *= padded_taps;
    }
    const std::vector<double> terms = reach.terms(source);
    if (op.kind == Pool::max) {
        return {terms.empty() ? -HUGE_VAL : terms[search(terms, true, false)]};
    }
    const auto count = static_cast<double>(terms.size());
    const double divisor = op.count_include_pad ? padded_count : count;
    const double error = count * f32_epsilon / 2 * finite_magnitude(terms);
    return finite_magnitude(terms) + error > FLT_MAX
               ? unbounded
               : Estimate::rounded(plain_sum(terms) / divisor, error / divisor);
}

}  // namespace

ReferenceShapes shapes_of(const Pool &op) {
    Shape result = op.input;
    for (size_t i = 0; i < op.windows.size(); ++i) {
        const auto &[kernel, stride, dilation, begin, end] = op.windows[i];
        const int64_t overhang = op.ceil_mode ? stride - 1 : 0;
        const int64_t last = (result[i + 2] + begin + end + overhang - dilation * (kernel - 1) - 1) / stride;
        result[i + 2] = last * stride >= result[i + 2] + begin ? last : last + 1;
    }
    return {op.input, {}, result};
}

Estimator estimator(const Pool &op, const Operands &operands, int /*output*/) {
    return [op, &operands](std::span<const int64_t> index) { return pool_at(op, operands.source, index); };
}

void draw(Pool &op, Dice &dice, const DrawLimits &limits) {
    draw_input(op, dice.between(3, 5), 2 * limits.extent, dice);
    for (size_t axis = 2; axis < op.input.size(); ++axis) {
        Window &window = op.windows.emplace_back(Window{dice.size(5), dice.size(3), dice.mostly_one(3)});
        window.padding_begin = dice.between(0, window.kernel / 2);
        window.padding_end = dice.between(0, window.kernel - 1);
    }
    op.ceil_mode = dice.one_in(2);
    op.count_include_pad = op.kind == Pool::max || dice.one_in(2);
    draw_placing(op, shapes_of(op).result, dice);
}

}  // namespace tilewright
