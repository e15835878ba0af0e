// The buffers that a kernel's Halide pipelines take, on which the generators and the C wrapper must agree.
#pragma once

#include "problem/integers.h"
#include "problem/problem.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

inline constexpr int packed_alignment_bytes = 64;

struct BufferShape {
    DataType type = DataType::f32;
    Shape extents;  // Dense, innermost first.

    int64_t elements() const { return extents.empty() ? 0 : saturating_product(extents); }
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
