// The guard makes Winograd safe on any data. This file has its limits and its sizes.
//
// A transform mixes all the values of a tile, so each output's rounding error follows the largest of them,
// and one NaN spoils every output. The guard therefore compares two magnitudes for each output: the largest
// in its own window, and the largest in its tile. It then gives one of three verdicts:
//
//   zero      the window holds only zeros, so the output is exactly its bias
//   kept      the tile's is within `most_tile_ratio` of the window's, and the transform's result stands
//   rejected  anything else; the output is stored as NaN, which marks it for the fallback pass
//
// The fallback pass is the ordinary direct product. It runs only if something was rejected, and recomputes
// only the marked outputs. A verdict depends on one tile of one image, and so never on the threads.
//
// A weight gradient adds up all positions, so it gets one verdict for the whole call; see
// schedules/tiled/gradient_guard.cpp.
#pragma once

#include <array>

#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// No transform can overflow on operands and products below 2 to the first of these powers, or lose accuracy
// to underflow on those above 2 to the second.
inline constexpr int greatest_transformed_log2 = 48;
inline constexpr int least_transformed_log2 = -100;

// A weight gradient's guard weighs each output's gradient by its tile's largest magnitude, and again by its
// window's. In one channel the first may come to `most_tile_ratio` times the second, and in all together to
// this many times.
inline constexpr double most_overall_ratio = 4;

// That guard squares products, and so takes less range: each operand must be below 2 to this power.
inline constexpr int greatest_gradient_operand_log2 = 30;

// A group with so few pairs of input and output channels is a stencil. People design those by hand and rely
// on their exact cancellations, and a transform gains little on them.
inline constexpr int64_t most_stencil_channel_pairs = 16;
Size is_stencil(const Contraction &product);

// One axis of the source elements that a patch's tiles read.
struct FootprintAxis {
    Size extent = 1;
    // Where windows are dense, neighbouring tiles share elements, and an index counts along the source.
    // Otherwise each tile has its own copy of its elements.
    bool is_shared = true;
};

struct GuardGeometry {
    std::array<FootprintAxis, 3> footprint;  // Along the width, the height and the depth of one plane.

    // A source that is planar, or has very few channels, is scanned in vectors along this many columns of
    // each row. Zero means that each pixel is scanned by itself, in vectors of its channels.
    Size strip_columns = 0;
    Size row_outputs;  // The outputs along a row of a patch's tiles.

    // These are the widths of the vectors that scan the source, and that run along the footprint and the
    // outputs.
    int64_t scanned_lanes, footprint_lanes, output_lanes;

    explicit GuardGeometry(const Geometry &geometry);
};

// The scratch that a task's guard takes, for known sizes.
int64_t guard_bytes(const Geometry &geometry);

}  // namespace tilewright
