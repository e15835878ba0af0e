// A patch reads the source through a view: one tall, padded image, in which the patch's planes are stacked
// and each depth tap has a copy of its own. Staging the source copies that view to scratch.
#pragma once

#include "generators/padding.h"
#include "problem/ops/convolution.h"
#include "schedules/tiled/buffers.h"
#include "schedules/tiled/stages.h"
#include "schedules/tiled/transforms.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// A gradient's `padding_mode` is the concern of its border.
PadMode source_padding(const Convolution &problem);

// A ragged axis has patches that reach past its end; what they compute there is not stored.
Padded pad_index(const Halide::Expr &index, const ProductAxis &axis, bool ragged, PadMode mode);

// A lane or a run may reach past the tensor's channels. It then gets some channel that is safe to load, which
// does not count.
struct SourceChannel {
    Halide::Expr index, exists;
};
SourceChannel channel_in_run(const Geometry &geometry, const Halide::Expr &chunk,
                             const Halide::Expr &c);  // This counts within a group.
// Gives the index along N for a lane that is loaded straight from a tensor, as those of a depthwise source or
// of an output's gradient are.
SourceChannel channel_in_tile(const Geometry &geometry, const Halide::Expr &n_tile, const Halide::Expr &lane);
SourceChannel source_channel(const Geometry &geometry, const ContractionVars &v);

// Gives a function for the view's element at the variables (c, n_tile, x, y, chunk, phase, set, patch) of
// `s`. Its argument moves that many elements on along the transformed axes. `read` must give an element
// of the plan's arithmetic, and `padding` is the one that stands for zero.
TileFunction define_view(ContractionStages &s, const Convolution &problem, const Geometry &geometry,
                         const ReadElement &read, const Halide::Expr &padding);

}  // namespace tilewright
