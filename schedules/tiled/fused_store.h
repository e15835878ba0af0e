// The steps that a convolution applies as it stores, and where its result and their operands lie.
#pragma once

#include "problem/problem.h"
#include "schedules/tiled/buffers.h"

namespace tilewright {

// One element of the result.
struct ResultIndex {
    Halide::Expr image, channel, depth, height, width;

    // With phases in N, `channel` may pass the last one, and then runs on through the next pixels of the row.
    bool runs_on = false;
};

// Where it lies in a tensor that has the result's shape, and this layout.
BufferIndex result_element(TensorLayout layout, Size channels, ResultIndex index);

// `value` is f32, as the result is. `operands` has a flat buffer for each operand of the problem's steps.
Halide::Expr apply_fused_steps(const Problem &problem, const Halide::Expr &value, const ResultIndex &index,
                               const std::vector<Halide::Func> &operands, const Halide::Target &target);

}  // namespace tilewright
