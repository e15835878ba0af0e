#include "schedules/tiling/cpu/neighbours.h"

#include <functional>

#include "problem/dynamic.h"
#include "schedules/tiling/ascend/steps.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

using Change = std::function<void(Plan &)>;

// Near twice or half the size, and cutting `extent` evenly.
void scale(int64_t &size, bool up, int64_t extent, int64_t unit = 1) {
    const int64_t parts = ceil_div(extent, size);
    size = share_of(extent, up ? std::max<int64_t>(parts / 2, 1) : 2 * parts, unit);
}

void toggle_result_prefetching(Plan &plan) {
    plan.block.prefetch_result = !plan.block.prefetch_result;
}

std::vector<Change> pad_changes(const Problem &problem) {
    const Patch whole = make_pad_geometry(problem).result_extents();
    std::vector<Change> changes = {[](Plan &plan) { plan.tile.lanes /= 2; }, toggle_result_prefetching};
    for (const bool up : {true, false}) {
        changes.insert(changes.end(), {
                                          [=](Plan &plan) { scale(plan.pad_block.planes, up, whole.planes); },
                                          [=](Plan &plan) { scale(plan.pad_block.rows, up, whole.rows); },
                                          [=](Plan &plan) {
                                              plan.blocks_per_task =
                                                  up ? 2 * plan.blocks_per_task : plan.blocks_per_task / 4;
                                          },
                                      });
    }
    return changes;
}

void resize_k_step(Plan &plan, const Contraction &product, bool up) {
    const int64_t channels = round_up(product.source_channels, plan.tile.k_lanes);
    int64_t chunks = plan.block.k / (product.window_taps() * plan.channel_run);
    if (plan.algorithm != Algorithm::depthwise && (up ? plan.channel_run < channels : chunks == 1)) {
        scale(plan.channel_run, up, channels, channels % plan.tile.lanes == 0 ? plan.tile.lanes : 1);
    } else {
        scale(chunks, up, product.depth.taps * ceil_div(channels, plan.channel_run));
    }
    plan.block.k = chunks * product.window_taps() * plan.channel_run;
    plan.panel.source_k = plan.panel.source_k > 0 ? plan.block.k : 0;
    if (!product.sums_positions) {
        unroll_tile(plan, product);
    }
}

std::vector<Change> contraction_changes(const Contraction &product) {
    const auto rows = [&](Plan &plan, bool up) { scale(plan.task.patch.rows, up, product.height.positions); };
    const auto columns = [&](Plan &plan, bool up) {
        int64_t &size = plan.task.patch.columns;
        scale(size, up, product.width.positions, size % plan.tile.m == 0 ? plan.tile.m : 1);
    };
    const auto task_n = [&](Plan &plan, bool up) {
        const bool is_one_block = plan.block.n == plan.task.n;
        scale(plan.task.n, up, product.n, plan.tile.n);
        plan.block.n = is_one_block ? plan.task.n : std::min(plan.block.n, plan.task.n);
    };
    std::vector<Change> changes;
    for (const bool up : {true, false}) {
        changes.insert(changes.end(),
                       {
                           [=](Plan &plan) { rows(plan, up); },
                           [=](Plan &plan) { task_n(plan, up); },
                           [=](Plan &plan) { columns(plan, up); },
                           [=](Plan &plan) { resize_k_step(plan, product, up); },
                           [=](Plan &plan) { rows(plan, !up), columns(plan, up); },
                           [=](Plan &plan) { rows(plan, !up), task_n(plan, up); },
                           [=](Plan &plan) { scale(plan.block.n, up, plan.task.n, plan.tile.n); },
                           [=](Plan &plan) { scale(plan.task.patch.planes, up, product.planes()); },
                       });
    }
    changes.insert(
        changes.end(),
        {
            [](Plan &plan) {
                plan.block.order = plan.block.order == Order::m_first ? Order::n_first : Order::m_first;
            },
            [](Plan &plan) { plan.block.prefetch = !plan.block.prefetch; },
            toggle_result_prefetching,
            [](Plan &plan) { plan.panel.source_k = plan.panel.source_k > 0 ? 0 : plan.block.k; },
            [](Plan &plan) {
                plan.tile.unroll_rows = false, plan.tile.unroll_columns = !plan.tile.unroll_columns;
            },
            [](Plan &plan) { plan.task.parts *= 2; },
            [&](Plan &plan) { scale(plan.task.sets, true, product.sets); },
        });
    return changes;
}

}  // namespace

std::vector<Plan> neighbours(const Problem &problem, const Plan &plan) {
    const Contraction product =
        problem.is_pad() ? Contraction{} : make_contraction(planned_as(problem), plan);
    std::vector<Plan> found;
    for (const Change &change :
         problem.is_pad() ? pad_changes(planned_as(problem)) : contraction_changes(product)) {
        Plan next = plan;
        change(next);
        if (!problem.is_pad()) {
            next.block.m = next.panel.m =
                round_up(next.task.patch.positions(), product.sums_positions ? 1 : next.tile.m);
            next.panel.n = round_up(next.task.n, next.block.n);
        }
        if (next != plan && is_valid(problem, next)) {
            found.push_back(next);
        }
    }
    return found;
}

std::vector<Plan> runners_up(const Problem &problem, const CpuMachine &machine) {
    constexpr size_t transforms = 8;
    constexpr double plausible_ratio = 2;  // The cost model is rarely further out.
    const std::vector<PricedPlan> candidates = cpu_candidates(problem, machine, transforms);
    std::vector<Plan> plans;
    const auto add_best_of_each = [&](const auto &kind) {
        for (const auto &[plan, cycles] : candidates) {
            if (cycles <= plausible_ratio * candidates.front().cycles &&
                std::ranges::count(plans, kind(plan), kind) == 0) {
                plans.push_back(plan);
            }
        }
    };
    add_best_of_each(
        [](const Plan &plan) { return std::tuple(plan.algorithm, plan.has_phases_in_n, plan.merge_rows); });
    add_best_of_each([](const Plan &plan) { return plan.tile.n; });
    add_best_of_each([](const Plan &plan) { return plan.transform; });
    add_best_of_each([](const Plan &plan) { return std::pair(plan.tile.m, plan.tile.n); });
    return plans;
}

}  // namespace tilewright
