#include "schedules/tiling/rim.h"

#include "schedules/tiling/contraction.h"
#include "schedules/tiling/register_tile.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {

RimAxis rim_axis(const ConvAxis &conv, PadMode mode) {
    RimAxis axis{conv, pad_gradient_axis(conv.input, conv.padding, mode), {}, {}};
    for (const Segment &segment : axis.pad.segments(conv.input)) {
        (segment.sources() > 1 ? axis.rim : axis.rest).push_back(segment);
    }
    return axis;
}

// The first pass's register tile, on panels no longer in K than its steps. The rim is too thin to repay more.
Plan plan_rim(const Problem &problem, const Plan &first) {
    constexpr int64_t tiles_per_task = 8;
    Plan plan;
    plan.schedule = first.schedule;
    plan.is_rim = true;
    plan.algorithm = first.algorithm == Algorithm::winograd ? Algorithm::direct : first.algorithm;
    plan.channel_run = first.channel_run;
    plan.tile = first.tile;

    const Contraction product = make_contraction(problem, plan);
    const int64_t chunks = product.depth.taps * ceil_div(product.source_channels, plan.channel_run);
    plan.block.k = plan.panel.source_k =
        plan.channel_run * even_size(chunks, first.block.k / plan.channel_run);
    plan.block.m = plan.panel.m = plan.task.patch.columns =
        even_size(product.width.positions, tiles_per_task * plan.tile.m, plan.tile.m);
    plan.block.n = plan.panel.n = plan.task.n = std::min(first.task.n, round_up(product.n, plan.tile.n));
    unroll_tile(plan, product);
    return plan;
}

}  // namespace

int64_t length_of(const std::vector<Segment> &segments) {
    int64_t length = 0;
    for (const Segment &segment : segments) {
        length += segment.end - segment.begin;
    }
    return length;
}

Rim::Rim(const Problem &problem) {
    const bool folds = problem.op == Op::conv_grad_input;
    for (int i = 0; i < 3; ++i) {
        axes[i] = rim_axis(folds ? problem.axis(problem.spatial_rank() - 3 + i) : ConvAxis{}, problem.mode);
    }
}

std::array<std::vector<Segment>, 3> Rim::slab(size_t number) const {
    std::array<std::vector<Segment>, 3> indices;
    for (size_t i = 0; i < axes.size(); ++i) {
        indices[i] = i < number    ? axes[i].rest
                     : i == number ? axes[i].rim
                                   : std::vector{Segment{0, axes[i].conv.input, {}}};
    }
    return indices;
}

int64_t Rim::positions() const {
    int64_t all = 1;
    int64_t rest = 1;
    for (const RimAxis &axis : axes) {
        all *= axis.conv.input;
        rest *= length_of(axis.rest);
    }
    return all - rest;
}

std::vector<Plan> passes_of(const Problem &problem, const Plan &plan) {
    return Rim(problem).positions() > 0 ? std::vector{plan, plan_rim(problem, plan)} : std::vector{plan};
}

}  // namespace tilewright
