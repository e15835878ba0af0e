// What the tuned convolution hands to its schedule.
#pragma once

#include <optional>

#include "schedules/tiled/fallback.h"
#include "schedules/tiled/guard.h"
#include "schedules/tiled/moments.h"
#include "schedules/tiled/stages.h"

namespace tilewright {

struct ConvolutionStages : ContractionStages {
    std::optional<GuardStages> guard;  // A Winograd pass has these.
    std::optional<MarkStages> marks;   // A fallback pass has these.
    std::optional<MomentStages> moments;
};

void schedule(ConvolutionStages &stages, const Geometry &geometry, const Halide::Target &target);
void add_lowering_passes(Halide::Pipeline &pipeline, const ConvolutionStages &stages,
                         const Geometry &geometry);

}  // namespace tilewright
