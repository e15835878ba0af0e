#include <cmath>

#include "harness/check/ops/sequential.h"

namespace tilewright {

ReferenceShapes shapes_of(const Range &op) {
    return {op.input, {}, {op.count}};
}

ReferenceShapes shapes_of(const CumSum &op) {
    return {op.input, {}, op.input};
}

ReferenceShapes shapes_of(const Random &op) {
    return {op.input, {}, {op.count}};
}

Estimator estimator(const Range &op, const Operands &operands, int /*output*/) {
    return [op, &given = operands.source](std::span<const int64_t> index) {
        const int64_t place = op.first + index[0];
        if (is_integer(op.dtype)) {
            const uint64_t bits = whole_at(given, 0) + static_cast<uint64_t>(place) * whole_at(given, 1);
            return Estimate::exactly(wrapped_to(static_cast<int64_t>(bits), op.dtype));
        }
        const double distance = static_cast<double>(place) * given.values[1];
        return Estimate::rounded(given.values[0] + distance,
                                 std::isfinite(distance) ? 0x1p-52 * std::abs(distance) : 0);
    };
}

Estimator estimator(const CumSum &op, const Operands &operands, int /*output*/) {
    const int64_t inner = op.input[2];
    std::vector<Estimate> result(operands.source.values.size());
    for (int64_t line = 0; line < op.input[0] * inner; ++line) {
        long double sum = 0;
        double magnitude = 0;
        uint64_t whole = 0;
        for (int64_t i = 0; i < op.input[1]; ++i) {
            const int64_t at =
                (line / inner * op.input[1] + (op.reverse ? op.input[1] - 1 - i : i)) * inner + line % inner;
            const auto so_far = [&] {
                return is_integer(op.dtype)
                           ? Estimate::exactly(wrapped_to(static_cast<int64_t>(whole), op.dtype))
                           : Estimate::rounded(static_cast<double>(sum),
                                               static_cast<double>(i) * 0x1p-52 * magnitude);
            };
            const Estimate before = so_far();
            const float x = operands.source.values[at];
            sum += x;
            magnitude += std::isfinite(x) ? std::abs(x) : 0;
            whole += whole_at(operands.source, at);
            result[at] = op.exclusive ? before : so_far();
        }
    }
    return looking_up(op.input, std::move(result));
}

// The generator as it was published, which goes from one state to the next.
Estimator estimator(const Random &op, const Operands &operands, int /*output*/) {
    constexpr uint64_t golden_gamma = 0x9e3779b97f4a7c15;
    uint64_t state = whole_at(operands.source, 0) + op.stream * golden_gamma;
    const auto next = [&] {
        uint64_t bits = state += golden_gamma;
        for (const auto &[shift, factor] :
             {std::pair<int, uint64_t>(30, 0xbf58476d1ce4e5b9), {27, 0x94d049bb133111eb}, {31, 1}}) {
            bits = (bits ^ bits >> shift) * factor;
        }
        return bits;
    };
    state = next();
    std::vector<Estimate> result(op.count);
    std::ranges::generate(result,
                          [&] { return Estimate{std::ldexp(static_cast<double>(next() >> 40), -24)}; });
    return looking_up({op.count}, std::move(result));
}

void draw(Range &op, Dice &dice, const DrawLimits &limits) {
    op.input = {2};
    op.dtype = dice.up_to(DataType::i64);
    op.count = dice.size(8 * limits.extent);
    op.first = dice.between(-limits.extent, limits.extent);
}

void draw(CumSum &op, Dice &dice, const DrawLimits &limits) {
    draw_sequential(op, 3, 2 * limits.extent, dice);
    op.exclusive = dice.one_in(2);
    op.reverse = dice.one_in(2);
}

void draw(Random &op, Dice &dice, const DrawLimits &limits) {
    op.input = {1};
    op.dtype = DataType::i64;
    op.count = dice.size(8 * limits.extent);
    op.stream = dice.between(0, 9);
}

}  // namespace tilewright
