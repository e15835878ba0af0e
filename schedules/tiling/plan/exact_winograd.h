// On integers, Winograd's transforms give the very bits of direct sums.
//
// Their matrices are whole numbers (see `whole_winograd_matrices`), so the sums may wrap around modulo 2^32
// on the way. What comes out is a multiple of the result. The odd part of that scale has an inverse modulo
// 2^32, and its powers of two are shifted out. So two things must hold:
//
//   - Each transformed factor fits 16 bits. That follows from the problem, and the validator demands it.
//   - No sum of products needs the bits that the shift loses. If that does not follow from the problem,
//     packing looks at the weights, and a layer that has too heavy a filter gets direct sums throughout.
#pragma once

#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

// The transforms give the result times an odd number, times 2 to the `shift`.
struct WinogradScale {
    uint32_t inverse_of_odd_part = 1;
    int shift = 0;

    explicit WinogradScale(const Contraction &product);

    // A filter's *load* is the sum of its positive weights or that of its negative ones, whichever is
    // larger in size. Up to this load, the result is exact on any source.
    int64_t most_load() const;
};

bool transforms_fit_16_bits(const Convolution &problem, const Contraction &product);

// Whether the plan is an exact transform, and some weights would be too heavy for it.
bool must_weigh_filters(const Convolution &problem, const ConvolutionPlan &plan);

// Whether weights that are spread evenly over their range would be. Trained ones are lighter.
bool is_likely_too_heavy(const Convolution &problem, const Contraction &product);

}  // namespace tilewright
