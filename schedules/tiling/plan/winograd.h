// Winograd's F(m, r): m outputs of an r-tap filter in m + r - 1 multiplications,
//
//   outputs = result * ((weight * taps) . (source * inputs))
//
// with the three matrices derived from the points at which the polynomials are evaluated (Toom-Cook).
#pragma once

#include <cstdint>
#include <vector>

#include "schedules/tiling/plan/contraction.h"

namespace tilewright {

using Matrix = std::vector<std::vector<double>>;  // It is indexed by row, and then by column.

struct WinogradMatrices {
    Matrix source;  // points x points
    Matrix weight;  // points x r
    Matrix result;  // m x points
};

// With more points than this, no choice of them keeps f32 accurate.
inline constexpr int64_t most_winograd_points = 8;

// A weight gradient has at most this many Winograd tiles in a patch, and this many patches in a round. That
// bounds its error, whatever the problem's size.
inline constexpr int64_t longest_transformed_sum = 128;

WinogradMatrices winograd_matrices(int64_t outputs, int64_t taps);

// These matrices hold only whole numbers, and give the outputs times a scale. See exact_winograd.h.
WinogradMatrices whole_winograd_matrices(int64_t outputs, int64_t taps);
int64_t whole_winograd_scale(int64_t points);

// A weight gradient takes the adjoint transform, whose `weight` maps m gradients to the points, and whose
// `result` maps the points to r taps. Where an input gradient's axis absorbs its padding (see border.h),
// `result` includes the pad gradient.
WinogradMatrices winograd_matrices(const ProductAxis &axis, bool is_adjoint);

// For each output of a tile, the tile's elements that it depends on: bit j stands for element j.
std::vector<int> windows_as_bits(const ProductAxis &axis);

// An axis can be transformed if its windows overlap, and it is not both strided and dilated.
bool can_transform(const ProductAxis &axis, int64_t outputs);

// Whether a transformed product keeps the error that `math=fast` promises.
bool is_accurate_enough(const Contraction &product);

// An output's rounding error follows the largest magnitude in its tile, but its bound follows the largest in
// its window. This is how many times the first may be the second, so that the bound still holds for the data
// and the filter that suit this transform worst. A weight gradient's filter is the output's gradient.
double most_tile_ratio(const Contraction &product);

}  // namespace tilewright
