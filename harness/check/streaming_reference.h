// Elementwise chains, reductions and pools in plain loops and f64, over logical indices. Like the rest of the
// reference it shares no arithmetic with the generators, and it knows nothing of strides.
#pragma once

#include <span>

#include "harness/check/estimate.h"
#include "harness/check/tensor.h"

namespace tilewright {

Shape streaming_result_shape(const Problem &problem);

// The values of a chain's operands at one index of its result. Each tensor has the result's rank.
std::vector<Estimate> operands_at(std::span<const Tensor> tensors, std::span<const int64_t> index);

class StreamingReference {
public:
    // `output` is 1 for a reduction's second output, and else 0.
    StreamingReference(const Problem &problem, const Operands &operands, int output);

    Estimate at(std::span<const int64_t> index) const;

private:
    Estimate chain_at(const Elementwise &elementwise, std::span<const int64_t> index) const;
    Estimate pool_at(const Pool &pool, std::span<const int64_t> index) const;
    Estimate reduction_at(const Reduce &reduce, std::span<const int64_t> index) const;

    Problem problem_;
    Tensor source_;
    std::vector<Tensor> others_;
    int output_;
};

}  // namespace tilewright
