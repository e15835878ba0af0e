// The steps that a convolution applies as it reads its source and as it stores its result, and where those
// two tensors and the steps' operands lie.
#pragma once

#include "problem/ops/convolution.h"
#include "schedules/tiled/buffers.h"

namespace tilewright {

// One element of the result.
struct ResultIndex : ElementIndex {
    // With phases in N, `channel` may pass the last one, and then runs on through the next pixels of the row.
    bool runs_on = false;
};

// Where it lies in a tensor that has the result's shape, and this layout.
BufferIndex result_element(TensorLayout layout, Size channels, ResultIndex index);

// In all of these, `operands` has a flat buffer for each of the problem's `step_operands`.

// Reads the source as the convolution sees it: upsampled, after its steps, and in the problem's type.
ReadElement source_reader(const Convolution &problem, const Load &load, const Halide::Target &target,
                          const std::vector<Halide::Func> &operands = {});

// Gives the element that a quantised convolution stores for a finished sum.
Halide::Expr requantised(const Convolution &problem, const Halide::Expr &sum, const ResultIndex &index,
                         const std::vector<Halide::Func> &operands, const Halide::Target &target);

// `value` is f32, as the result is.
Halide::Expr apply_fused_steps(const Convolution &problem, const Halide::Expr &value,
                               const ResultIndex &index, const std::vector<Halide::Func> &operands,
                               const Halide::Target &target);

}  // namespace tilewright
