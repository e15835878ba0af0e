// An elementwise chain reads its input through a map of each axis, and then applies the steps of steps.h.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/axis_map.h"

namespace tilewright {

struct MappedAxis {
    SizedAxisMap map;
    Size input_extent;
};

// A map's scale in f32, and the coordinate that a rule gives for an index of the output.
Halide::Expr scale_of(const SizedAxisMap &map);
Halide::Expr coordinate_by_rule(const MappedAxis &axis, const RoundedCoordinate &rounded,
                                const Halide::Expr &index);

// The input as the output's coordinates see it. `axes` has an entry for each of its dimensions. Without a
// linear axis or a crop the values are only moved, and may be of any type; with one they are f32. Only a
// gather reads `indices`.
Halide::Func mapped(const Halide::Func &input, const std::vector<MappedAxis> &axes,
                    const Halide::Func &indices);

}  // namespace tilewright
