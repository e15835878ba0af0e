#include <cmath>
#include <numeric>

#include "harness/check/ops/sequential.h"

namespace tilewright {
namespace {

// One output is the rows, with zeros after them, and the other is their count.
Estimator rows_or_count(const Shape &rows, const Shape &shape, int output) {
    if (output == 1) {
        return looking_up({1}, {Estimate::exactly(std::ssize(rows) / shape[1])});
    }
    std::vector<Estimate> elements(element_count(shape), Estimate::exactly(0));
    std::ranges::transform(rows, elements.begin(), Estimate::exactly);
    return looking_up(shape, std::move(elements));
}

// Which boxes are kept turns on roundings, so this is in f32 as ONNX Runtime's is.
float intersection_over_union(std::span<const float> a, std::span<const float> b, bool centred) {
    const auto ends = [&](std::span<const float> box, int axis) -> std::pair<float, float> {
        return centred ? std::pair(box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2)
                       : std::pair<float, float>(std::minmax(box[axis], box[axis + 2]));
    };
    std::array<float, 3> areas = {1, 1, 1};
    for (const int axis : {0, 1}) {
        const auto [a_low, a_high] = ends(a, axis);
        const auto [b_low, b_high] = ends(b, axis);
        areas[0] *= a_high - a_low;
        areas[1] *= b_high - b_low;
        areas[2] *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
    }
    const float both = areas[0] + areas[1] - areas[2];
    return areas[2] > 0 && both > 0 ? areas[2] / both : NAN;
}

}  // namespace

ReferenceShapes shapes_of(const TopK &op) {
    const Shape best = {op.input[0], op.k, op.input[2]};
    return {op.input, {}, best, best};
}

ReferenceShapes shapes_of(const NonZero &op) {
    return {op.input, {}, {element_count(op.input), std::ssize(op.input)}, {1}};
}

ReferenceShapes shapes_of(const Suppress &op) {
    return {op.input, {}, {op.input[0] * op.classes * std::min(op.most, op.input[1]), 3}, {1}};
}

Estimator estimator(const TopK &op, const Operands &operands, int output) {
    const int64_t inner = op.input[2];
    std::vector<Estimate> result(op.input[0] * op.k * inner);
    for (int64_t line = 0; line < op.input[0] * inner; ++line) {
        const auto element = [&](int64_t i) {
            return operands.source.at((line / inner * op.input[1] + i) * inner + line % inner);
        };
        const auto key = [&](int64_t i) {
            const Estimate x = element(i);
            return std::tuple(std::isnan(x.value), std::isnan(x.value) ? 0 : x.value, x.whole);
        };
        Shape order(op.input[1]);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, [&](int64_t i, int64_t j) {
            return op.largest ? std::pair(key(j), i) < std::pair(key(i), j)
                              : std::pair(key(i), i) < std::pair(key(j), j);
        });
        for (int64_t i = 0; i < op.k; ++i) {
            result[(line / inner * op.k + i) * inner + line % inner] =
                output == 0 ? element(order[i]) : Estimate::exactly(order[i]);
        }
    }
    return looking_up(shapes_of(op).result, std::move(result));
}

Estimator estimator(const NonZero &op, const Operands &operands, int output) {
    Shape rows;
    Shape index(op.input.size());
    for (const float value : operands.source.values) {
        rows.insert(rows.end(), index.begin(), value != 0 ? index.end() : index.begin());
        advance(index, op.input);
    }
    return rows_or_count(rows, shapes_of(op).result, output);
}

Estimator estimator(const Suppress &op, const Operands &operands, int output) {
    const int64_t boxes = op.input[1];
    Shape rows;
    for (int64_t set = 0; set < op.input[0] * op.classes; ++set) {
        const auto box = [&](int64_t index) {
            return std::span(operands.source.values).subspan(4 * (set / op.classes * boxes + index), 4);
        };
        Shape kept;
        for (int64_t i = 0; i < whole_at(operands.others[1], set) && std::ssize(kept) < op.most; ++i) {
            const int64_t index = whole_at(operands.others[0], set * boxes + i);
            const auto suppresses = [&](int64_t better) {
                return intersection_over_union(box(index), box(better), op.centred) >
                       operands.others[2].values[0];
            };
            if (std::ranges::none_of(kept, suppresses)) {
                kept.push_back(index);
                rows.insert(rows.end(), {set / op.classes, set % op.classes, index});
            }
        }
    }
    return rows_or_count(rows, shapes_of(op).result, output);
}

// A box with NaN in it has no meaning.
void bring_into_range(const Suppress &op, Operands &operands) {
    Dice dice(operands.source.values.size());
    std::ranges::replace_if(operands.source.values, [](float x) { return !std::isfinite(x); }, 0);
    for (int64_t flat = 0; flat < std::ssize(operands.others[0].values); ++flat) {
        set_whole(operands.others[0], flat, dice.between(0, op.input[1] - 1));
    }
    for (int64_t set = 0; set < std::ssize(operands.others[1].values); ++set) {
        set_whole(operands.others[1], set, set % 2 == 0 ? op.input[1] : dice.between(0, op.input[1]));
    }
    operands.others[2].values[0] = static_cast<float>(dice.fraction() / 2);
}

void draw(TopK &op, Dice &dice, const DrawLimits &limits) {
    draw_sequential(op, 3, 2 * limits.extent, dice);
    op.k = dice.size(op.input[1]);
    op.largest = dice.one_in(2);
}

void draw(NonZero &op, Dice &dice, const DrawLimits &limits) {
    draw_sequential(op, dice.between(1, 4), limits.extent, dice);
}

void draw(Suppress &op, Dice &dice, const DrawLimits &limits) {
    op.input = {dice.size(3), dice.size(4 * limits.extent), 4};
    op.classes = dice.size(4);
    op.most = dice.size(4 * limits.extent);
    op.centred = dice.one_in(2);
}

}  // namespace tilewright
