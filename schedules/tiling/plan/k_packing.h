// `bf16_dot_product` holds two neighbouring bf16 channels in each 32-bit element, and multiplies and adds
// both in one instruction. Its plans count those pairs along K.
//
// The instruction takes a subnormal for zero, among its operands or its sums. So each tensor is scanned for
// its least magnitude, and a call in which one could arise multiplies the same pairs in f32.
#pragma once

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

bool can_pack_k(const Problem &problem);

// How the scan of a tensor is cut up.
struct MagnitudeScan {
    Size elements;
    int64_t lanes;
    Size parts;    // One for each task.
    Size vectors;  // In each part. Those that would pass the tensor's end move back.

    explicit MagnitudeScan(Size elements);
};

}  // namespace tilewright
