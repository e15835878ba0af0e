#include "schedules/tiling/rim.h"

#include "problem/open.h"
#include "schedules/tiling/contraction.h"
#include "schedules/tiling/open_plans.h"
#include "schedules/tiling/register_tile.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {

// The tile's window must hold the output's gradient, which may be no longer than the input's.
bool one_tile_spans(const SizedAxis &conv, int64_t tile_outputs) {
    return tile_outputs > 1 && conv.input.is(tile_outputs) && conv.stride.is(1) && conv.dilation.is(1) &&
           surely(below(conv.padding.begin + conv.padding.end, conv.kernel));
}

RimAxis rim_axis(const SizedAxis &conv, PadMode mode, int64_t tile_outputs) {
    RimAxis axis{conv, pad_gradient_axis(conv.input, conv.padding, mode), {}, {{0, conv.input, {}}}};
    if (axis.pad.borders.empty()) {
        return axis;
    }
    // The two borders, in order; or one range and an empty one, where they meet.
    const Term &a = axis.pad.borders.front();
    const Term &b = axis.pad.borders.back();
    const Size begin = lesser(a.begin, b.begin);
    const Size end = greater(a.end, b.end);
    const Size meet = at_most(greater(a.begin, b.begin), lesser(a.end, b.end));
    const Size gap_begin = choose(meet, end, lesser(a.end, b.end));
    const Size gap_end = choose(meet, end, greater(a.begin, b.begin));
    axis.is_absorbed = one_tile_spans(conv, tile_outputs);
    if (!axis.is_absorbed) {
        axis.rim = {{begin, gap_begin, {}}, {gap_end, end, {}}};
        axis.rest = {{0, begin, {}}, {gap_begin, gap_end, {}}, {end, conv.input, {}}};
    }
    axis.most_sources =
        1 + choose(&a == &b ? Size(0) : meet, a.repeat + b.repeat, greater(a.repeat, b.repeat));
    return axis;
}

// The first pass's register tile, and about its steps of K. The rim is too thin to repay a search.
Plan plan_rim(const Problem &problem, const Plan &first) {
    constexpr int64_t tiles_per_task = 8;
    constexpr int64_t least_step = 512;
    Plan plan;
    plan.schedule = first.schedule;
    plan.rim_after = first.transform;
    plan.algorithm = first.algorithm == Algorithm::depthwise ? Algorithm::depthwise : Algorithm::direct;
    plan.channel_run = first.channel_run;
    plan.tile = first.tile;
    plan.block.prefetch = first.block.prefetch;

    const Contraction product = make_contraction(planned_as(problem), plan);
    const int64_t chunks = product.depth.taps * ceil_div(product.source_channels, plan.channel_run);
    plan.block.k = plan.panel.source_k =
        plan.channel_run * even_size(chunks, std::max(first.block.k, least_step) / plan.channel_run);
    plan.block.m = plan.panel.m = plan.task.patch.columns =
        even_size(product.width.positions, tiles_per_task * plan.tile.m, plan.tile.m);
    plan.block.n = plan.panel.n = plan.task.n =
        std::min<int64_t>(first.task.n, round_up(product.n, plan.tile.n));
    unroll_tile(plan, product);
    return opened(problem, plan);
}

}  // namespace

Size length_of(const std::vector<Segment> &segments) {
    Size length = 0;
    for (const Segment &segment : segments) {
        length = length + greater(segment.end - segment.begin, 0);
    }
    return length;
}

Rim::Rim(const Problem &problem, const Plan &either_pass) {
    const Patch transform = either_pass.rim_after.value_or(either_pass.transform);
    const std::array tile_outputs = {transform.planes, transform.rows, transform.columns};
    const Dimensions sizes(problem);
    const bool folds = problem.op == Op::conv_grad_input;
    for (int i = 0; i < 3; ++i) {
        axes[i] = rim_axis(folds ? sizes.axes[i] : SizedAxis{}, problem.mode, tile_outputs[i]);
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

Size Rim::positions() const {
    Size all = 0;
    for (size_t number = 0; number < axes.size(); ++number) {
        const auto indices = slab(number);
        all = all + length_of(indices[0]) * length_of(indices[1]) * length_of(indices[2]);
    }
    return all;
}

std::vector<Plan> passes_of(const Problem &problem, const Plan &plan) {
    return may_be(Rim(problem, plan).positions()) ? std::vector{plan, plan_rim(problem, plan)}
                                                  : std::vector{plan};
}

}  // namespace tilewright
