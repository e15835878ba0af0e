// The buffers that a kernel's Halide pipelines take, on which the generators and the C wrapper must agree.
#pragma once

#include <array>

#include "problem/problem.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

inline constexpr int packed_alignment_bytes = 64;

struct BufferShape {
    DataType type = DataType::f32;
    std::array<int64_t, 3> extents = {0, 0, 0};  // Dense, innermost first.

    int64_t elements() const { return extents[0] * extents[1] * extents[2]; }
    bool empty() const { return elements() == 0; }
    int64_t bytes() const { return elements() * element_bytes(type); }
};

//   compute(source, packed, result)   a convolution, with its own parallel loop
//   compute(fold, source, result)     a gather; the runtime calls it for each fold
//   pack(weight, [bias,] packed)
struct Signature {
    BufferShape source, result;
    BufferShape weight, bias, packed;  // Empty where the problem has none.
    int64_t folds = 0;
};

Signature make_signature(const Problem &problem, const Plan &plan);

}  // namespace tilewright
