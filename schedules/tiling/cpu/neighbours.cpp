#include "schedules/tiling/cpu/neighbours.h"

#include <functional>

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "schedules/tiling/plan/tactics.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

template <typename AnyPlan>
using Changes = std::vector<std::function<void(AnyPlan &)>>;

// Doubles or halves the size, as nearly as it can while cutting `extent` evenly.
void scale(int64_t &size, bool up, int64_t extent, int64_t unit = 1) {
    const int64_t parts = ceil_div(extent, size);
    size = share_of(extent, up ? std::max<int64_t>(parts / 2, 1) : 2 * parts, unit);
}

Order reversed(Order order) {
    return order == Order::m_first ? Order::n_first : Order::m_first;
}

template <typename AnyPlan>
std::vector<AnyPlan> each_applied(const Changes<AnyPlan> &changes, const AnyPlan &plan) {
    std::vector<AnyPlan> changed(changes.size(), plan);
    for (size_t i = 0; i < changes.size(); ++i) {
        changes[i](changed[i]);
    }
    return changed;
}

std::vector<PadPlan> variations(const Pad &problem, const PadPlan &start) {
    const Patch whole = make_pad_geometry(problem).result_extents();
    Changes<PadPlan> changes = {[](PadPlan &plan) { plan.lanes /= 2; },
                                [](PadPlan &plan) { plan.prefetch_result = !plan.prefetch_result; }};
    for (const bool up : {true, false}) {
        changes.insert(changes.end(), {
                                          [=](PadPlan &plan) { scale(plan.block.planes, up, whole.planes); },
                                          [=](PadPlan &plan) { scale(plan.block.rows, up, whole.rows); },
                                          [=](PadPlan &plan) {
                                              plan.blocks_per_task =
                                                  up ? 2 * plan.blocks_per_task : plan.blocks_per_task / 4;
                                          },
                                      });
    }
    return each_applied(changes, start);
}

// A stretch of K is some whole windows, each of one run of channels. It grows by a longer run until the run
// has all the channels, and then by more windows; and it shrinks in the opposite order.
void resize_k_stretch(ConvolutionPlan &plan, const Contraction &product, bool up) {
    const int64_t channels = round_up(product.source_channels, plan.tile.k_lanes);
    int64_t chunks = plan.block.k / (product.window_taps() * plan.channel_run);
    if (plan.algorithm != Algorithm::depthwise && (up ? plan.channel_run < channels : chunks == 1)) {
        scale(plan.channel_run, up, channels, channels % plan.tile.lanes == 0 ? plan.tile.lanes : 1);
    } else {
        scale(chunks, up, product.depth.taps * ceil_div(channels, plan.channel_run));
    }
    plan.block.k = chunks * product.window_taps() * plan.channel_run;
    plan.panel.source_k = plan.panel.source_k > 0 ? plan.block.k : 0;
}

std::vector<ConvolutionPlan> variations(const Convolution &problem, const ConvolutionPlan &start) {
    const Contraction product = make_contraction(problem, start);
    const auto rows = [&](ConvolutionPlan &plan, bool up) {
        scale(plan.task.patch.rows, up, product.height.positions);
    };
    const auto columns = [&](ConvolutionPlan &plan, bool up) {
        int64_t &size = plan.task.patch.columns;
        scale(size, up, product.width.positions, size % plan.tile.m == 0 ? plan.tile.m : 1);
    };
    const auto task_n = [&](ConvolutionPlan &plan, bool up) {
        const bool is_one_block = plan.block.n == plan.task.n;
        scale(plan.task.n, up, product.n, plan.tile.n);
        plan.block.n = is_one_block ? plan.task.n : std::min(plan.block.n, plan.task.n);
    };
    Changes<ConvolutionPlan> changes;
    for (const bool up : {true, false}) {
        changes.insert(
            changes.end(),
            {
                [&, up](auto &plan) { rows(plan, up); },
                [&, up](auto &plan) { task_n(plan, up); },
                [&, up](auto &plan) { columns(plan, up); },
                [&, up](auto &plan) { resize_k_stretch(plan, product, up), unroll_tile(plan, product); },
                [&, up](auto &plan) { rows(plan, !up), columns(plan, up); },
                [&, up](auto &plan) { rows(plan, !up), task_n(plan, up); },
                [&, up](auto &plan) { scale(plan.block.n, up, plan.task.n, plan.tile.n); },
                [&, up](auto &plan) { scale(plan.task.patch.planes, up, product.planes()); },
            });
    }
    changes.insert(
        changes.end(),
        {
            [](auto &plan) { plan.block.order = reversed(plan.block.order); },
            [](auto &plan) { plan.block.prefetch = !plan.block.prefetch; },
            [](auto &plan) { plan.block.prefetch_result = !plan.block.prefetch_result; },
            [](auto &plan) { plan.block.prefetch_tensors = !plan.block.prefetch_tensors; },
            [&](auto &plan) {
                plan.panel.source_k =
                    plan.panel.source_k > 0 && may_read_in_place(problem, product, plan) ? 0 : plan.block.k;
            },
            [](auto &plan) {
                plan.tile.unroll_rows = false, plan.tile.unroll_columns = !plan.tile.unroll_columns;
            },
            [&](auto &plan) { scale(plan.task.sets, true, product.sets); },
        });
    std::vector<ConvolutionPlan> plans = each_applied(changes, start);
    for (ConvolutionPlan &plan : plans) {
        plan.block.m = plan.panel.m = round_up(plan.task.patch.positions(), plan.tile.m);
        plan.panel.n = round_up(plan.task.n, plan.block.n);
    }
    return plans;
}

std::vector<WeightGradientPlan> variations(const Convolution &problem, const WeightGradientPlan &start) {
    const Contraction product = make_contraction(problem, start);
    const auto rows = [&](WeightGradientPlan &plan, bool up) {
        scale(plan.panel.patch.rows, up, product.height.positions);
    };
    const auto columns = [&](WeightGradientPlan &plan, bool up) {
        scale(plan.panel.patch.columns, up, product.width.positions);
    };
    const auto task_n = [&](WeightGradientPlan &plan, bool up) {
        scale(plan.task.n, up, product.n, plan.tile.n);
    };
    const auto task_k = [&](WeightGradientPlan &plan, bool up) {
        ConvolutionPlan forward = staging_plan(plan);
        resize_k_stretch(forward, product, up);
        plan.channel_run = forward.channel_run;
        plan.task.k = forward.block.k;
    };
    Changes<WeightGradientPlan> changes;
    for (const bool up : {true, false}) {
        changes.insert(changes.end(),
                       {
                           [&, up](auto &plan) { rows(plan, up); },
                           [&, up](auto &plan) { task_n(plan, up); },
                           [&, up](auto &plan) { columns(plan, up); },
                           [&, up](auto &plan) { task_k(plan, up); },
                           [&, up](auto &plan) { rows(plan, !up), columns(plan, up); },
                           [&, up](auto &plan) { rows(plan, !up), task_n(plan, up); },
                           [&, up](auto &plan) { scale(plan.panel.patch.planes, up, product.planes()); },
                       });
    }
    changes.insert(changes.end(), {
                                      [](auto &plan) { plan.panel.order = reversed(plan.panel.order); },
                                      [&](auto &plan) {
                                          plan.panel.is_staged =
                                              !plan.panel.is_staged ||
                                              !may_read_in_place(problem, product, staging_plan(plan));
                                      },
                                      [](auto &plan) { plan.task.parts *= 2; },
                                  });
    return each_applied(changes, start);
}

// The choices by which the runners-up must differ from each other.
struct Choices {
    std::string_view algorithm;
    ConvolutionPlan levels;

    explicit Choices(const Plan &plan) : algorithm(plan.algorithm_name()) {
        if (const auto *convolution = std::get_if<ConvolutionPlan>(&plan)) {
            levels = *convolution;
        } else if (const auto *gradient = std::get_if<WeightGradientPlan>(&plan)) {
            levels = staging_plan(*gradient);
            levels.tile = gradient->tile.in_registers();
        }
    }
};

}  // namespace

std::vector<Plan> neighbours(const Problem &problem, const Plan &plan) {
    std::vector<Plan> found;
    const auto add_valid_variations = [&](const auto &op, const auto &kind) {
        if constexpr (requires { variations(op, kind); }) {
            auto start = kind;
            if constexpr (requires { start.tactics; }) {
                start.tactics.reset();  // Other sizes may call for other tactics.
            }
            for (const auto &next : variations(planned_as(op), start)) {
                if (next != start && is_valid(problem, next)) {
                    found.emplace_back(with_tactics(problem, next)).schedule = plan.schedule;
                }
            }
        }
    };
    visit_together(problem, plan, add_valid_variations);
    return found;
}

std::vector<Plan> runners_up(const Problem &problem, const CpuMachine &machine) {
    constexpr size_t transforms = 8;
    constexpr double plausible_ratio = 2;  // The cost model is rarely further out.
    const std::vector<PricedPlan> candidates = cpu_candidates(problem, machine, transforms);
    std::vector<Plan> plans;
    const auto add_best_of_each = [&](const auto &choice) {
        const auto kind = [&](const Plan &plan) { return choice(Choices(plan)); };
        for (const auto &[plan, cycles] : candidates) {
            if (cycles <= plausible_ratio * candidates.front().cycles &&
                std::ranges::count(plans, kind(plan), kind) == 0) {
                plans.push_back(with_tactics(problem, plan));
            }
        }
    };
    add_best_of_each([](const Choices &of) {
        return std::tuple(of.algorithm, of.levels.arithmetic, of.levels.has_phases_in_n,
                          of.levels.merge_rows);
    });
    add_best_of_each([](const Choices &of) { return of.levels.tile.n; });
    add_best_of_each([](const Choices &of) { return of.levels.transform; });
    add_best_of_each([](const Choices &of) { return std::pair(of.levels.tile.m, of.levels.tile.n); });
    return plans;
}

}  // namespace tilewright
