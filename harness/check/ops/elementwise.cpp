#include <algorithm>

#include "harness/check/ops/streaming.h"
#include "harness/check/rounded_reading.h"
#include "harness/check/storage.h"

namespace tilewright {
namespace {

Estimate chain_at(const Elementwise &op, const Operands &operands, std::span<const int64_t> index) {
    Reach reach;
    int linear_axes = 0;
    std::optional<float> outside;
    for (size_t axis = 0; axis < index.size(); ++axis) {
        const auto &[kind, output_extent, scale, offset, divisor, rounded] = op.map[axis];
        const int64_t extent = operands.source.shape[axis];
        const auto inside = [&](int64_t i) { return std::clamp<int64_t>(i, 0, extent - 1); };
        if (kind == MapKind::same || kind == MapKind::gather) {
            reach.extend(extent, kind == MapKind::same
                                     ? index[axis]
                                     : inside(std::llround(operands.others.front().values[index[axis]])));
            continue;
        }
        if (rounded) {
            const RoundedReading reading = rounded_reading(op.map[axis], *rounded, extent, index[axis]);
            outside = reading.is_outside && op.map[axis].crops() ? rounded->outside : outside;
            if (kind == MapKind::nearest) {
                reach.extend(extent, inside(reading.element));
                continue;
            }
            reach.extend(extent, std::array{Reach::Element{inside(reading.element), 1 - reading.past},
                                            Reach::Element{inside(reading.element + 1), reading.past}});
            ++linear_axes;
            continue;
        }
        const int64_t numerator = scale * index[axis] + offset;
        const int64_t below = floor_div(numerator, divisor);
        if (kind == MapKind::nearest) {
            reach.extend(extent, inside(below));
            continue;
        }
        const int64_t past = below < 0 || below >= extent - 1 ? 0 : numerator - below * divisor;
        const auto share = [&, whole = static_cast<double>(divisor)](int64_t part) {
            return static_cast<double>(part) / whole;
        };
        reach.extend(extent, std::array{Reach::Element{inside(below), share(divisor - past)},
                                        Reach::Element{inside(inside(below) + 1), share(past)}});
        ++linear_axes;
    }
    const std::vector<double> terms = reach.terms(operands.source);
    const Estimate start =
        outside ? Estimate{*outside}
        : linear_axes == 0
            ? (op.blends() ? Estimate{terms.front()} : operands.source.at(reach.elements().front().flat))
            : Estimate::rounded(plain_sum(terms),
                                3 * linear_axes * (f32_epsilon * finite_magnitude(terms) + FLT_TRUE_MIN));
    const Estimate last = estimate_chain(
        op.chain, start, operands_at(std::span(operands.others).last(op.chain.operands.size()), index));
    return last.whole && is_integer(op.output_type)
               ? Estimate::exactly(wrapped_to(*last.whole, op.output_type))
               : last;
}

}  // namespace

ReferenceShapes shapes_of(const Elementwise &op) {
    Shape result = op.input;
    for (size_t axis = 0; axis < result.size(); ++axis) {
        result[axis] = op.map[axis].kind == MapKind::same ? result[axis] : op.map[axis].extent;
    }
    return {op.input, {}, result};
}

Estimator estimator(const Elementwise &op, const Operands &operands, int /*output*/) {
    return [op, &operands](std::span<const int64_t> index) { return chain_at(op, operands, index); };
}

void draw(Elementwise &op, Dice &dice, const DrawLimits &limits) {
    draw_input(op, dice.between(1, 6), 2 * limits.extent, dice);
    const bool has_map = dice.one_in(3);
    for (const int64_t input : op.input) {
        AxisMap &map = op.map.emplace_back();
        map.kind = has_map ? dice.up_to(MapKind::linear) : MapKind::same;
        map.extent = map.kind == MapKind::same ? 0 : dice.size(limits.extent);
        if (map.kind >= MapKind::nearest) {
            map = {map.kind, map.extent, 2 * input, dice.between(-map.extent, input), 2 * map.extent};
        }
        if (map.kind >= MapKind::nearest && dice.one_in(2)) {
            RoundedCoordinate rounded = {dice.up_to(RoundedCoordinate::tf_crop_and_resize)};
            if (map.kind == MapKind::nearest) {
                rounded.rounding = dice.up_to(RoundedCoordinate::round_prefer_ceil);
            }
            if (rounded.rule == RoundedCoordinate::tf_crop_and_resize) {
                rounded.start = static_cast<float>(dice.between(-3, 12)) / 10;
                rounded.end = static_cast<float>(dice.between(-3, 12)) / 10;
            }
            map = {map.kind, map.extent, dice.size(limits.extent), 0, input, rounded};
        }
    }
    op.chain = draw_chain(shapes_of(op).result, dice);
    draw_placing(op, shapes_of(op).result, dice);
}

}  // namespace tilewright
