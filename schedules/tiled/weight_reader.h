// How the pipelines that pack a convolution find its weights, as the caller holds them.
#pragma once

#include "schedules/tiled/border_view.h"

namespace tilewright {

// The two channels that a weight joins. Both count within their group.
struct WeightChannels {
    Halide::Expr group, result, source;
};

// The caller must use it only where that is one of the weights.
Halide::Expr weight_offset(const Convolution &problem, const WeightChannels &channels,
                           const SpatialIndex &tap);

// Subtracts its zero point from a quantised weight as it is stored. `zero_points` is the buffer of those, if
// the problem has it.
Halide::Expr read_centred_weight(const Convolution &problem, const Halide::Expr &stored,
                                 const Halide::Func &zero_points, const Halide::Expr &output_channel);

}  // namespace tilewright
