// The reference for a resize whose coordinates are rounded to f32.
#pragma once

#include "problem/axis_map.h"

namespace tilewright {

struct RoundedReading {
    int64_t element = 0;  // It may be past the last.
    double past = 0;      // The weight of the next element, on a linear axis.
    bool is_outside = false;
};

// The coordinate in the input of index `i` of the output, which may lie outside.
double rounded_coordinate(const AxisMap &map, const RoundedCoordinate &rounded, int64_t extent, int64_t i);

// What index `i` of the output reads, of an input with `extent` elements.
RoundedReading rounded_reading(const AxisMap &map, const RoundedCoordinate &rounded, int64_t extent,
                               int64_t i);

}  // namespace tilewright
