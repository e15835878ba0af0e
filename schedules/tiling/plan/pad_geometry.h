// A pad or its gradient as a gather: each result element is the sum of the few source elements that map onto
// it. A pad has at most one such element, and takes the fill value where it has none.
#pragma once

#include <optional>
#include <vector>

#include "problem/dimensions.h"
#include "problem/pad_terms.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// A run of at most so many vectors is unrolled; a blended row must be, to find which of them meet a border.
inline constexpr int64_t most_unrolled_vectors = 8;
inline constexpr int64_t most_blended_vectors = 32;

// Terms of one source each, which share no index: they fit in the lanes of one vector.
using Blend = std::vector<Term>;

// A range of result indices and its terms, in the order of summation.
struct Segment {
    Size begin = 0;
    Size end = 0;
    std::vector<Term> terms;
    bool is_mixed = false;        // Some terms apply to only part of it.
    std::vector<Blend> blends{};  // Added in turn, after the terms.

    bool runs_forward() const;  // Each term reads consecutive elements for all of it.
    Size sources() const;       // Of an index to which every term applies.
};

struct PadAxis {
    Size source_extent = 1;
    Size result_extent = 1;
    Term interior{.begin = 0, .end = 1};
    std::vector<Term> borders;  // At most two, none empty.

    std::vector<Term> terms() const;  // Those that are not empty.

    // Covers the axis with ranges whose terms apply throughout. If borders cut the interior into more than
    // `most_plain` ranges, it is one segment instead, which comes first, and later ones overwrite parts of
    // it.
    std::vector<Segment> segments(int64_t most_plain) const;
    Segment whole() const;

    // A row is one segment if its borders are so thin that they can go into the lanes that take them. It is
    // then written in one pass, which keeps the memory busy, and no piece has corners.
    std::optional<Segment> blended(int64_t f32_lanes) const;

    // With dynamic sizes: the interior, and then each border. That holds where the axis is regular, with
    // nothing cropped and no element in both borders.
    bool is_dynamic = false;
    Size is_regular = 1;
    std::vector<Segment> regular_segments;
};

// The tensor's axes in memory order, with neighbouring unpadded ones merged: columns, rows, and up to three
// more that together count planes.
struct PadGeometry {
    Size pixel = 1;  // The unpadded elements at each column.
    std::vector<PadAxis> axes;

    // `columns` counts elements, not pixels.
    SizedPatch source_extents() const;
    SizedPatch result_extents() const;

    // Whether the first `count` of these, which has one for each axis, take their axis's interior alone.
    bool is_interior(const std::vector<Segment> &segments, size_t count) const;
};

PadGeometry make_pad_geometry(const Problem &problem);
PadAxis pad_gradient_axis(Size extent, BasicPadding<Size> padding, PadMode mode);

// How blocks tile one axis.
struct PadBlockAxis {
    Size size = 1;
    Size count = 1;
    Size stride = 1;  // Of a block's number.
};

// A block's planes are a box: as many as fit along the innermost axis of planes, then along the next.
std::vector<PadBlockAxis> pad_block_grid(const PadGeometry &pad, const Patch &pad_block);
Size pad_block_count(const PadGeometry &pad, const Patch &pad_block);

}  // namespace tilewright
