#include <cmath>

#include "harness/check/ops/sequential.h"

namespace tilewright {
namespace {

Shape indexed_shape(const Indexing &op) {
    return {op.input.front(), op.indices[1], op.input.back()};
}

// The element of the input that the indices name for (outer, n, inner).
int64_t named_element(const Indexing &op, const Tensor &indices, std::span<const int64_t> at) {
    const Shape &shape = op.indices;
    const int64_t row = (at[0] % shape[0] * shape[1] + at[1]) * shape[2] + at[2] % shape[2];
    int64_t flat = at[0];
    for (int64_t k = 0; k < shape[3]; ++k) {
        const int64_t extent = op.input[k + 1];
        const int64_t index = whole_at(indices, row * shape[3] + k);
        if (index < -extent || index >= extent) {
            refuse("the index {} lies outside an axis of {}", index, extent);
        }
        flat = flat * extent + (index + extent) % extent;
    }
    return flat * op.input.back() + at[2];
}

void draw_indexing(Indexing &op, Dice &dice, const DrawLimits &limits) {
    draw_sequential(op, dice.between(3, 5), limits.extent / 2, dice);
    op.indices = {dice.one_in(2) ? 1 : op.input.front(), dice.size(limits.extent),
                  dice.one_in(2) ? 1 : op.input.back(), std::ssize(op.input) - 2};
    op.index_type = dice.one_in(2) ? DataType::i32 : DataType::i64;
}

}  // namespace

ReferenceShapes shapes_of(const Take &op) {
    return {op.input, {}, indexed_shape(op)};
}

ReferenceShapes shapes_of(const Put &op) {
    return {op.input, {}, op.input};
}

Estimator estimator(const Take &op, const Operands &operands, int /*output*/) {
    return [op, &operands](std::span<const int64_t> index) {
        return operands.source.at(named_element(op, operands.others[0], index));
    };
}

Estimator estimator(const Put &op, const Operands &operands, int /*output*/) {
    constexpr std::array functions = {StepFunction::identity, StepFunction::add, StepFunction::mul,
                                      StepFunction::max, StepFunction::min};
    const Chain combine = {{{functions.at(op.combine),
                             {{StepArgument::value, 0}, {StepArgument::operand, 0}},
                             is_integer(op.dtype) ? op.dtype : DataType::f32}},
                           {}};
    std::vector<Estimate> result(operands.source.values.size());
    for (int64_t flat = 0; flat < std::ssize(result); ++flat) {
        result[flat] = operands.source.at(flat);
    }
    const Tensor &updates = operands.others[1];
    Shape at(3);
    for (int64_t flat = 0; flat < std::ssize(updates.values); ++flat, advance(at, updates.shape)) {
        Estimate &element = result[named_element(op, operands.others[0], at)];
        element = op.combine == Put::replace ? updates.at(flat)
                                             : estimate_chain(combine, element, {updates.at(flat)});
    }
    return looking_up(op.input, std::move(result));
}

// Negative indices count from the end, and many are repeated.
void bring_into_range(const Indexing &op, Operands &operands) {
    Tensor &indices = operands.others[0];
    Dice dice(indices.values.empty() ? 0 : whole_at(indices, 0));
    for (int64_t flat = 0; flat < std::ssize(indices.values); ++flat) {
        const int64_t extent = std::max<int64_t>(op.input[1 + flat % op.indices[3]], 1);
        set_whole(indices, flat, dice.between(-extent, extent - 1));
    }
}

void draw(Take &op, Dice &dice, const DrawLimits &limits) {
    draw_indexing(op, dice, limits);
}

void draw(Put &op, Dice &dice, const DrawLimits &limits) {
    draw_indexing(op, dice, limits);
    op.combine = dice.up_to(Put::min);
}

}  // namespace tilewright
