// A patch's view of the source tensor: its planes stacked, its depth taps unfolded, and its padding in place.
#pragma once

#include "problem/problem.h"
#include "schedules/tiled/buffers.h"
#include "schedules/tiled/stages.h"
#include "schedules/tiled/transforms.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// A gradient's `padding_mode` is the concern of its border.
PadMode source_padding(const Problem &problem);

// An index of the source, and whether it was inside the tensor before it was moved there.
struct Padded {
    Halide::Expr index, is_inside;
};

// A ragged axis has patches that reach past its end; what they compute there is not stored.
Padded pad_index(const Halide::Expr &index, const ProductAxis &axis, bool ragged, PadMode mode);

// The tensor's channel at (c, n_tile, chunk, set) of `v`.
struct SourceChannel {
    Halide::Expr index, exists;
};
SourceChannel channel_in_run(const Geometry &geometry, const Halide::Expr &chunk,
                             const Halide::Expr &c);  // Within its group.
// The index along N of a lane that is loaded from a tensor: a depthwise source, or an output's gradient.
SourceChannel channel_in_tile(const Geometry &geometry, const Halide::Expr &n_tile, const Halide::Expr &lane);
SourceChannel source_channel(const Geometry &geometry, const ContractionVars &v);

// Gives the element at (c, n_tile, x, y, chunk, phase, set, patch) of `s`, and along transformed axes,
// `in_tile` elements further on. `load` yields f32.
TileFunction define_view(ContractionStages &s, const Problem &problem, const Geometry &geometry,
                         const Load &load);

}  // namespace tilewright
