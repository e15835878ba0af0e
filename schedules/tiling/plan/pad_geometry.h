// A pad and its gradient are both computed by gathering. Each element of the result is the sum of the few
// source elements that map onto it. In a pad there is at most one such element, and where there is none, the
// result is the fill value.
#pragma once

#include <optional>
#include <vector>

#include "problem/dimensions.h"
#include "problem/pad_terms.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// The loop over a run of at most this many vectors is unrolled. A blended row (see `blended`) is always
// unrolled, so that the vectors that meet a border are known, and it may be longer.
inline constexpr int64_t most_unrolled_vectors = 8;
inline constexpr int64_t most_blended_vectors = 32;

// A blend is some terms that each have one source and share no index, so that they fit in the lanes of one
// vector.
using Blend = std::vector<Term>;

// A range of result indices and its terms, in the order of summation.
struct Segment {
    Size begin = 0;
    Size end = 0;
    std::vector<Term> terms;
    bool is_mixed = false;        // It is true if some terms apply to only part of the segment.
    std::vector<Blend> blends{};  // These are added in turn, after the terms.

    bool runs_forward() const;  // Whether each term reads consecutive elements throughout.
    Size sources() const;       // The number of sources of an index to which every term applies.
};

struct PadAxis {
    Size source_extent = 1;
    Size result_extent = 1;
    Term interior{.begin = 0, .end = 1};
    std::vector<Term> borders;  // There are at most two, and neither is empty.

    std::vector<Term> terms() const;  // Returns the terms that are not empty.

    // Covers the axis with ranges whose terms apply throughout. If borders cut the interior into more than
    // `most_plain` ranges, it is one segment instead, which comes first, and later ones overwrite parts of
    // it.
    std::vector<Segment> segments(int64_t most_plain) const;
    Segment whole() const;

    // Returns a whole row as one segment, if its borders are so thin that they can be added into the lanes
    // that they land on. The row is then written in one pass, which keeps the memory busy, and no corners are
    // left over.
    std::optional<Segment> blended(int64_t f32_lanes) const;

    // With dynamic sizes, `regular_segments` holds the interior and then each border. They are right only if
    // the axis turns out to be *regular*, which means that nothing is cropped and no element is in both
    // borders.
    bool is_dynamic = false;
    Size is_regular = 1;
    std::vector<Segment> regular_segments;
};

// The tensor's axes from the innermost in memory, with neighbouring unpadded axes merged. The first is the
// columns, the second is the rows, and up to three more together count the planes.
struct PadGeometry {
    Size pixel = 1;  // The unpadded elements at each column.
    std::vector<PadAxis> axes;

    // In these two, `columns` counts elements and not pixels.
    SizedPatch source_extents() const;
    SizedPatch result_extents() const;

    // `segments` has one segment for each axis. This says whether the first `count` of them take only the
    // interior of their axis.
    bool is_interior(const std::vector<Segment> &segments, size_t count) const;
};

PadGeometry make_pad_geometry(const Pad &problem);
PadAxis pad_gradient_axis(Size extent, BasicPadding<Size> padding, PadMode mode);

// How blocks tile one axis.
struct PadBlockAxis {
    Size size = 1;
    Size count = 1;
    Size stride = 1;  // One step along this axis adds this much to a block's number.
};

// Returns how blocks tile each axis. A block takes as many of its planes as it can along the innermost axis
// of planes, and then along the next.
std::vector<PadBlockAxis> pad_block_grid(const PadGeometry &pad, const Patch &pad_block);
Size pad_block_count(const PadGeometry &pad, const Patch &pad_block);

}  // namespace tilewright
