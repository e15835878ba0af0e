// With a dot product, each 32-bit element holds two or four neighbouring channels, and one instruction
// multiplies and adds them all. A plan then counts K in such elements.
//
// Some numbers of channels, such as an image's three, do not fill whole elements. But with channels last, a
// row of the window is one dense range of taps times channels, and that is packed instead. Failing that,
// integers leave part of the last element spare.
//
// bf16's instruction takes a subnormal for zero, among its operands or its sums. So the weights and each
// image are scanned for their least magnitude. An image in which one could arise is rejected as Winograd's
// guard rejects an output (see guard_geometry.h): it is stored as NaN, and the fallback pass recomputes it in
// f32.
#pragma once

#include "problem/ops/convolution.h"
#include "problem/size.h"
#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

bool has_dense_window_rows(const Convolution &problem);
bool can_pack_bf16(const Convolution &problem);

// Whether any quantised weight, less its zero point, is a signed byte.
bool weights_fit_bytes(const Convolution &problem);

// Whether any two products of such a weight and a u8 add up within 16 bits. AVX2's only instruction that
// multiplies bytes clamps those sums, and so is exact just then.
bool pairs_fit_16_bits(const Convolution &problem);

// Whether a quantised sum is so short that f32 holds it, and every part of it, exactly. Where each element
// would hold only one channel anyway, f32's multiply-add is then the faster.
bool sums_fit_f32(const Convolution &problem);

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
