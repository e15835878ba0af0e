// The moments of a convolution's result, for a norm that follows it. Each task takes those of its own box of
// the result just after it has stored that, while it is in the cache. The boxes are then combined in a fixed
// order.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// A *box* is the part of the result that one plane of a patch covers. The boxes do not overlap, even where
// the stores do. Each stage but the last holds the state of the fold in generators/reduce.h, about a centre
// of its own.
struct MomentStages {
    Halide::Var channel{"channel"}, plane{"plane"}, patch{"patch"}, image{"image"};

    Halide::Func running{"running_moments"};  // (channel, plane, patch): its update runs over `elements`.
    Halide::RDom elements;
    Halide::Func boxes{"box_moments"};         // (channel, plane, patch): the finished state, and its centre.
    Halide::Func channels{"channel_moments"};  // (channel, image): its update runs over `parts`.
    Halide::RDom parts;
    Halide::Func groups{"group_moments"};  // (group, image)

    // (channel, image, which): the mean of the channel's group, and then the inverse of its deviation.
    Halide::Func moments{"finished_moments"};
};

// `result` must give an f32.
MomentStages define_moments(const Moments &wanted, const Geometry &geometry, const ReadElement &result);

// Whether each task stores all of its boxes, in a range of the channels, and depends on nothing before it.
bool tasks_fill_their_boxes(const Geometry &geometry);

void schedule(MomentStages &stages, const Geometry &geometry, const Halide::Target &target);

}  // namespace tilewright
