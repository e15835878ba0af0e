// The work that a convolution does beside its own, while the values are in registers or in the cache.
#pragma once

#include <optional>

#include "problem/op.h"
#include "problem/steps.h"

namespace tilewright {

struct Convolution;

// The statistics of a convolution's output that a group norm or an instance norm after it needs.
struct Moments {
    int64_t groups = 1;
    float epsilon = 0;

    bool operator==(const Moments &) const = default;
};

struct Fusion {
    // As the input is read, each element goes through the chain, and is then repeated this often along each
    // spatial axis. The list is empty if all its factors would be 1. Padding comes after both.
    Chain input_chain;
    std::vector<int64_t> upsampling;

    Chain chain;  // It is applied to each result, after the bias and the activation.
    std::optional<Moments> moments;
    std::optional<DataType> output_type;  // It is empty if the output has its `plain_result_type`.

    // If one of these is not zero, the tensor is a run of the channels of a dense one that has this many.
    int64_t input_within = 0, output_within = 0;

    bool changes_input() const { return !input_chain.empty() || !upsampling.empty(); }
    int64_t upsampling_along(size_t axis) const { return upsampling.empty() ? 1 : upsampling[axis]; }
    size_t operand_count() const { return input_chain.operands.size() + chain.operands.size(); }
    bool operator==(const Fusion &) const = default;
};

void visit_fusion(Convolution &convolution, Keys &keys);

// The rest of the convolution is valid, and it may be dynamic.
void check_fusion(const Convolution &convolution);

}  // namespace tilewright
