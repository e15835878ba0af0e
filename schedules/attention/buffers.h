// Attention's tensors, as batches of matrices in flat buffers. Each is named by its place among the problem's
// operands.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/operands.h"
#include "problem/ops/attention.h"
#include "schedules/tiled/kernel_generator.h"

namespace tilewright {

class AttentionBuffers {
public:
    AttentionBuffers(const Attention &problem, const PipelineRequest &request);

    size_t output() const { return inputs_.size(); }
    bool varies_along_rows(size_t tensor) const { return !operands_[tensor].shape.rbegin()[1].is(1); }

    // Where the tensor's matrix starts that serves this matrix of the queries.
    Halide::Expr origin(size_t tensor, const Halide::Expr &matrix) const;

    // The row and the column must lie within the matrix, unless it is broadcast along them.
    Halide::Expr read(size_t tensor, const Halide::Expr &origin, const Halide::Expr &row,
                      const Halide::Expr &column) const;

    // Gives the pipeline's output, whose one update stores `value`.
    Halide::Func stored(const Halide::Expr &value, const Halide::Expr &origin, const Halide::Expr &row,
                        const Halide::Expr &column) const;

    GeneratedPipeline compile(const Halide::Func &stored) const;

private:
    Halide::Expr place(size_t tensor, const Halide::Expr &origin, const Halide::Expr &row,
                       const Halide::Expr &column) const;

    const PipelineRequest &request_;
    std::vector<Operand> operands_;
    std::vector<Halide::ImageParam> inputs_;
};

}  // namespace tilewright
