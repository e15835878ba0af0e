// With `bf16_dot_product`, each 32-bit element holds two neighbouring bf16 channels, and one instruction
// multiplies and adds both. A plan then counts K in such elements.
//
// An odd number of channels, such as an image's three, does not make pairs. But with channels last, a row of
// the window is one dense range of taps times channels, and that is paired instead.
//
// The instruction takes a subnormal for zero, among its operands or its sums. So the weights and each image
// are scanned for their least magnitude. An image in which one could arise is rejected as Winograd's guard
// rejects an output (see guard_geometry.h): it is stored as NaN, and the fallback pass recomputes it in f32.
#pragma once

#include "problem/ops/convolution.h"
#include "problem/size.h"
#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

bool can_pack_k(const Convolution &problem);

// Whether a row of the window ends in the first half of a pair. The second half is then zero.
bool has_lone_half(const Convolution &problem, const Contraction &product);

// How the scan of a tensor is cut up. Its images lie one after another, and weights count as one.
struct MagnitudeScan {
    Size images;
    Size elements;  // In each image.
    int64_t lanes;
    Size parts;    // In each image.
    Size vectors;  // The vectors in each part. One that would pass the end of the tensor is moved back.
    Size parts_per_task;

    MagnitudeScan(Size images, Size elements);
};

}  // namespace tilewright
