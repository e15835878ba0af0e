// The input gradient of a convolution with a `padding_mode`, without a padded tensor in between.
//
// Most of its elements are what they would be with zero padding, and a first pass computes them all that way.
// The rest, the border, also receive the gradient of padding that was copied from them. A second pass
// computes those afresh, as a product whose positions are the border's elements in a row, and whose depth
// taps are all the kernel's taps. The pad gradient happens as its source is staged, so each element is still
// rounded once.
//
// An axis that one Winograd tile spans has no border. Its points are enough for the whole padded gradient, so
// the transform back absorbs the pad gradient; see winograd.h.
#pragma once

#include <array>
#include <vector>

#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {

struct BorderAxis {
    SizedAxis conv;
    PadAxis pad;  // It maps the gradient of the padded input to that of the input.
    // The indices in `border` have several sources, and those in `rest` have one.
    std::vector<Segment> border, rest;
    Size most_sources = 1;
    bool is_absorbed = false;
};

Size length_of(const std::vector<Segment> &segments);

// The border's positions come in three slabs. First is the border along the depth. Next is the border along
// the height, in the remaining planes. Last is the border along the width, in the remaining rows.
struct Border {
    std::array<BorderAxis, 3> axes;  // Depth, height and width.

    Border(const Convolution &problem, const ConvolutionPlan &either_pass);

    // Returns the indices that one slab covers, along each axis.
    std::array<std::vector<Segment>, 3> slab(size_t number) const;
    Size positions() const;  // The positions in one image. It is zero for a problem that has no border.
};

}  // namespace tilewright
