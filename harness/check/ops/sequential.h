// What the references and the random problems of the sequential ops share.
#pragma once

#include "harness/check/ops/ops.h"
#include "problem/shapes.h"

namespace tilewright {

// These ops work out a whole result at once, in row-major order.
inline Estimator looking_up(const Shape &shape, std::vector<Estimate> elements) {
    return [shape, elements = std::move(elements)](std::span<const int64_t> index) {
        return elements[flat_index(shape, index)];
    };
}

inline int64_t whole_at(const Tensor &tensor, int64_t flat) {
    return tensor.at(flat).whole.value_or(truncated_to(tensor.values[flat], DataType::i64));
}

inline void set_whole(Tensor &tensor, int64_t flat, int64_t whole) {
    tensor.values[flat] = static_cast<float>(whole);
    tensor.wholes[flat] = whole;
}

inline void draw_sequential(Op &op, int64_t rank, int64_t most_extent, Dice &dice) {
    op.input.resize(rank);
    std::ranges::generate(op.input, [&] { return dice.size(most_extent); });
    op.dtype = dice.up_to(DataType::i64);
}

}  // namespace tilewright
