#include "schedules/tiling/cpu/passes.h"

#include "problem/dynamic.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

// The border is too thin to repay a search, so its pass takes the first pass's register tile, and stretches
// of K of about the same length.
template <typename AnyBorderPass>
ConvolutionPlan plan_border_pass(const Convolution &problem, const ConvolutionPlan &first,
                                 AnyBorderPass pass) {
    constexpr int64_t tiles_per_task = 8;
    constexpr int64_t least_stretch = 512;
    ConvolutionPlan plan;
    plan.pass = pass;
    plan.algorithm = first.algorithm == Algorithm::depthwise ? Algorithm::depthwise : Algorithm::direct;
    plan.channel_run = first.channel_run;
    plan.tile = first.tile;
    plan.block.prefetch = first.block.prefetch;

    const Contraction product = make_contraction(planned_as(problem), plan);
    const int64_t chunks = product.depth.taps * ceil_div(product.source_channels, plan.channel_run);
    plan.block.k = plan.panel.source_k =
        plan.channel_run * even_size(chunks, std::max(first.block.k, least_stretch) / plan.channel_run);
    plan.block.m = plan.panel.m = plan.task.patch.columns =
        even_size(product.width.positions, tiles_per_task * plan.tile.m, plan.tile.m);
    plan.block.n = plan.panel.n = plan.task.n =
        std::min<int64_t>(first.task.n, round_up(product.n, plan.tile.n));
    unroll_tile(plan, product);

    // On a border, about half of the taps meet nothing. Finding them pays where each is a large product.
    constexpr int64_t least_multiplies = 96 * 96;
    pass.skips_empty_taps = plan.algorithm == Algorithm::direct && !problem.is_dynamic() &&
                            product.source_channels * plan.task.n >= least_multiplies;
    plan.pass = pass;
    return fitted_to_dynamic_sizes(problem, plan);
}

// A fallback is what `--schedule direct` would run, so that it is as fast when everything is rejected.
Plan plan_direct(Convolution problem, const CpuMachine &machine) {
    problem.math = Math::strict;
    const std::vector<PricedPlan> candidates = cpu_candidates(problem, machine);
    return std::ranges::find(candidates, "direct",
                             [](const PricedPlan &one) { return one.plan.algorithm_name(); })
        ->plan;
}

ConvolutionPlan plan_fallback(const Convolution &problem, const ConvolutionPlan &first,
                              const CpuMachine &machine) {
    if (std::ranges::any_of(Border(problem, first).axes, &BorderAxis::is_absorbed)) {
        return plan_border_pass(problem, first, BorderFallbackPass{});
    }
    auto plan = std::get<ConvolutionPlan>(plan_direct(problem, machine));
    plan.pass = FallbackPass{};
    return plan;
}

}  // namespace

std::vector<Plan> passes_of(const Problem &any, const Plan &plan, const CpuMachine &machine) {
    std::vector<Plan> passes = {plan};
    if (any.as<Convolution>() == nullptr) {
        return passes;
    }
    const auto &problem = any.get<Convolution>();
    const auto *first = std::get_if<ConvolutionPlan>(&plan);
    if (plan.has_fallback()) {
        passes.push_back(first != nullptr ? plan_fallback(problem, *first, machine)
                                          : plan_direct(problem, machine));
    }
    if (first != nullptr && must_weigh_filters(problem, *first)) {
        passes.push_back(plan_direct(problem, machine));
    }
    if (first != nullptr && may_be(Border(problem, *first).positions())) {
        passes.emplace_back(plan_border_pass(problem, *first, BorderPass{first->transform}));
    }
    for (const Plan &pass : passes) {
        validate_sizes(problem, pass);
    }
    return passes;
}

}  // namespace tilewright
