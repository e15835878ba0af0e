// The buffers that a kernel's Halide pipelines take, on which the generators and the C wrapper must agree.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/plan/plan.h"
#include "support/integers.h"

namespace tilewright {

inline constexpr int packed_alignment_bytes = 64;

// Halide indexes each axis with 32 bits, so a longer buffer is called *far*, and is seen as overlapping rows
// that start this far apart. Any element lies in the same row as those near it.
inline constexpr int64_t far_row_elements = int64_t{1} << 30;
bool is_too_long_for_one_index(Size elements);

struct BufferShape {
    DataType type = DataType::f32;
    Sizes extents;       // Innermost first.
    Sizes strides = {};  // Without them it is dense.

    Size elements() const { return extents.empty() ? Size(0) : product_of(extents); }
    bool empty() const { return extents.empty(); }
    Size bytes() const { return elements() * element_bytes(type); }
    bool is_far() const { return is_too_long_for_one_index(elements()); }

    // The axes as the pipeline sees them, which differ from `extents` for a far buffer.
    struct Axis {
        Size extent, stride;
    };
    std::vector<Axis> axes() const;
};

// The buffer for one of the pointers of operands.h.
struct OperandBuffer {
    std::string name;  // The C expression for the pointer.
    BufferShape shape;
    Size offset_bytes = 0;  // From the pointer to the element at index zero.
};

//   compute(source, packed, result)   a convolution, with its own parallel loop
//   compute(block, source, result)     a pad; the runtime calls it for each block
//   pack(weight, [bias,] packed)
//
// Winograd and its fallback pass take more; see guard_geometry.h. `rejected` is one float, and a flag.
//
//   guard(weight, safe_range)
//   compute(source, packed, safe_range, rejected, result)
//   compute(source, packed, result, result)
//
// A problem with moments has them after its result, and its fallback pass reads them too.
//
// A weight gradient has the buffers of its forward op, and nothing packed:
//
//   guard(source, result, rejected)   with Winograd
//   compute(source, result, weight)
//   sum(result, bias)
struct Signature {
    BufferShape source, result;
    BufferShape weight, bias, packed;  // Each is empty if the problem has none.
    BufferShape safe_range;            // Only a Winograd convolution has this.
    BufferShape moments;               // Only a problem that asks for them has these.
    BufferShape rejected;              // Only a plan with a fallback has this.
    Size pad_blocks = 0;
    Size blocks_per_task = 0;
    Size is_needed = 1;  // A dynamic problem may turn out to have no border.

    // A streaming op has nothing but these. A convolution has those of its steps, just before its last
    // `result`.
    std::vector<OperandBuffer> operands;
    bool allocates = true;  // A pipeline that does not cannot fail, so it needs no assertions.
};

Signature make_signature(const Problem &problem, const Plan &plan);

}  // namespace tilewright
