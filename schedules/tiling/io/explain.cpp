#include "schedules/tiling/io/explain.h"

#include <algorithm>

#include <fmt/format.h>

#include "problem/text.h"
#include "schedules/tiling/io/definition_plans.h"
#include "schedules/tiling/io/explain_attention.h"
#include "schedules/tiling/io/explain_streaming.h"
#include "schedules/tiling/io/text_layout.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {
namespace {

std::string patch_text(const Patch &patch) {
    return fmt::format("{} x {} x {}", counted(patch.planes, "plane"), counted(patch.rows, "row"),
                       counted(patch.columns, "column"));
}

std::string memory_text(const std::vector<MemoryUse> &uses) {
    std::string text = uses.empty() ? "" : "\nmemory\n";
    for (const auto &[level, holds, bytes, capacity] : uses) {
        text +=
            row(level, fmt::format("{:>10} of {:>10} {:4.0f}%  {}", bytes_text(bytes), bytes_text(capacity),
                                   100 * static_cast<double>(bytes) / static_cast<double>(capacity), holds));
    }
    return text;
}

std::string levels_text(const ConvolutionPlan &plan) {
    const auto operand = [](std::string_view name, int64_t k) {
        return k == 0 ? fmt::format("{} not staged", name) : fmt::format("{} K {}", name, k);
    };
    const auto &[panel, block, tile] = std::tie(plan.panel, plan.block, plan.tile);
    return "\nlevels\n" +
           row("task", fmt::format("M {}, N {}  ({})", plan.task.patch.positions(), plan.task.n,
                                   patch_text(plan.task.patch))) +
           row("panel", fmt::format("M {}, N {}, {}, {}", panel.m, panel.n, operand("source", panel.source_k),
                                    operand("weight", panel.weight_k))) +
           row("block", fmt::format("M {}, N {}, K {}", block.m, block.n, block.k)) +
           row("tile", fmt::format("M {}, N {}, K {}", tile.m, tile.n, tile.channels * tile.k_lanes));
}

std::string merging_text(const ConvolutionPlan &plan) {
    return plan.merge_rows ? row("merged", "each plane of the tensors counts as one row") : "";
}

std::string transform_text(const ConvolutionPlan &plan) {
    return plan.algorithm == Algorithm::winograd
               ? row("transform", fmt::format("each of M is {} of the result", patch_text(plan.transform)))
               : "";
}

// What a task's loops depend on, besides the plan.
struct TaskWork {
    int64_t k;
    int64_t points = 1;
    int64_t phases_per_panel = 1;
    int64_t phases_per_block = 1;
    bool keeps_sums;
    bool transposes = false;
    std::string_view multiplied;  // It says where the multiplying is done, as in "in registers".
};

// Adds the loops of one task, from its panels inwards.
void add_task_loops(Nest &nest, const ConvolutionPlan &plan, const TaskWork &work) {
    const int64_t k = work.k;
    const int64_t points = work.points;
    const auto &[panel, block, tile] = std::tie(plan.panel, plan.block, plan.tile);
    const auto stage = [&](std::string_view name, int64_t panel_k, int64_t level_k) {
        if (std::min(panel_k, k) == level_k) {
            nest.line(fmt::format("{} the {} panel", points > 1 ? "transform" : "stage", name));
        }
    };
    const auto in_order = [](Order order, const auto &m_loop, const auto &n_loop) {
        order == Order::m_first ? (n_loop(), m_loop()) : (m_loop(), n_loop());
    };
    in_order(
        panel.order,
        [&] {
            nest.loop(ceil_div(plan.task.patch.positions(), panel.m), "panels along M");
            stage("source", panel.source_k, k);
        },
        [&] {
            nest.loop(ceil_div(plan.task.n, panel.n), "panels along N");
            stage("weight", panel.weight_k, k);
        });
    nest.loop(work.phases_per_panel / work.phases_per_block, "stride phases");
    in_order(
        panel.order, [&] { nest.loop(panel.m / block.m, "blocks along M"); },
        [&] { nest.loop(panel.n / block.n, "blocks along N"); });

    const int block_depth = nest.depth();
    int64_t outer_k = k;
    for (const int64_t panel_k :
         {std::max(panel.source_k, panel.weight_k), std::min(panel.source_k, panel.weight_k)}) {
        if (panel_k > 0 && panel_k < outer_k) {
            nest.loop(ceil_div(outer_k, panel_k), "panels along K");
            stage("source", panel.source_k, panel_k);
            stage("weight", panel.weight_k, panel_k);
            outer_k = panel_k;
        }
    }
    nest.loop(ceil_div(outer_k, block.k), "stretches of K");
    nest.loop(work.phases_per_block, "stride phases of a row");
    nest.loop(points, "points");
    in_order(
        block.order, [&] { nest.loop(ceil_div(block.m, tile.m), "tiles along M"); },
        [&] { nest.loop(ceil_div(block.n, tile.n), "tiles along N"); });
    nest.line(fmt::format("multiply {} x {} by {} x {} {}{}", tile.m, block.k, block.k, tile.n,
                          work.multiplied, block.prefetch ? ", prefetching the next weights" : ""));
    if (work.keeps_sums) {
        nest.return_to(block_depth);
    }
    nest.line(fmt::format("{}{}",
                          points > 1        ? "transform the block back, and store it"
                          : work.keeps_sums ? "store the block"
                                            : "store the tile",
                          work.transposes ? ", transposed" : ""));
}

std::string explain_kind(const Pad &problem, const PadPlan &plan, const CpuMachine &machine) {
    const PadGeometry pad = make_pad_geometry(problem);
    const int64_t pad_blocks = pad_block_count(pad, plan.block);
    Nest nest;
    nest.loop(ceil_div(pad_blocks, plan.blocks_per_task), "tasks", "parallel for");
    nest.loop(std::min(plan.blocks_per_task, pad_blocks), "folds");
    nest.line(fmt::format("copy the interior, {} at a time", counted(plan.lanes, "element")));
    nest.line(problem.is_gradient() ? "sum each border in f32, and round it once" : "fill each border");
    return row("gather", patch_text(pad.result_extents())) + "\nlevels\n" +
           row("task", counted(plan.blocks_per_task, "fold")) + row("fold", patch_text(plan.block)) +
           memory_text(memory_use(problem, plan, machine)) + nest.text();
}

std::string arithmetic_text(const Convolution &problem, const Geometry &geometry) {
    const Arithmetic &arithmetic = geometry.plan.arithmetic;
    const std::string_view what =
        geometry.product.width_in_k ? "neighbours in a row of the window" : "channels";
    if (!arithmetic.is_exact() && problem.is_quantised()) {
        return row("integers", "each of K is one f32, which holds sums of so few exactly");
    }
    if (!arithmetic.is_exact()) {
        return arithmetic.packs_k() ? row("pairs", fmt::format("each of K is two bf16 {}", what)) : "";
    }
    const std::string_view word = word_for(arithmetic, exact_arithmetic_words);
    return row("integers", arithmetic.packs_k() ? fmt::format("each of K is {} {} {}",
                                                              arithmetic.k_per_instruction, word, what)
                                                : fmt::format("each of K is one {}", word)) +
           (must_weigh_filters(problem, geometry.plan)
                ? row("fallback",
                      fmt::format("direct sums, if a filter's weights of one sign add up to more than {}",
                                  WinogradScale(geometry.product).most_load()))
                : "");
}

std::string explain_kind(const Convolution &problem, const ConvolutionPlan &plan, const CpuMachine &machine) {
    const Geometry geometry(make_contraction(problem, plan), plan);
    const int64_t border = geometry.product.border_positions;
    const Contraction &product = geometry.product;
    Nest nest;
    nest.loop(geometry.tasks(), "tasks", "parallel for");
    nest.loop(plan.task.sets, "sets");
    nest.loop(product.phases() / geometry.phases_together(), "stride phases");
    add_task_loops(nest, plan,
                   {.k = geometry.k,
                    .points = product.points(),
                    .phases_per_panel = geometry.phases_per_panel,
                    .phases_per_block = geometry.phases_per_block(),
                    .keeps_sums = geometry.keeps_sums(),
                    .transposes = geometry.stores_rows(),
                    .multiplied = "in registers"});
    return row("product",
               fmt::format(
                   "M {}, N {}, K {}; {}, {}{}",
                   product.planes() * product.height.positions * product.width.positions, product.n,
                   geometry.k, counted(product.sets, "set"), counted(product.phases(), "phase"),
                   plan.has_phases_in_n ? fmt::format(" and {} more in N", product.phases_in_n) : "")) +
           merging_text(plan) + transform_text(plan) + arithmetic_text(problem, geometry) +
           (border > 0 ? row("border", fmt::format("a second pass redoes {} of each image",
                                                   counted(border, "position")))
                       : "") +
           levels_text(plan) + memory_text(memory_use(problem, plan, machine)) + nest.text();
}

std::string explain_kind(const Convolution &problem, const WeightGradientPlan &plan,
                         const CpuMachine &machine) {
    const GradientGeometry geometry(make_contraction(problem, plan), plan);
    const Contraction &product = geometry.forward.product;
    const bool is_winograd = geometry.forward.is_winograd();
    Nest nest;
    nest.loop(geometry.tasks(), "tasks", "parallel for");
    nest.loop(geometry.rounds, "rounds");
    const int round_depth = nest.depth();
    nest.loop(geometry.round_patches, "patches");
    if (geometry.is_staged()) {
        nest.line(fmt::format("{} the input and the output's gradient", is_winograd ? "transform" : "stage"));
    }
    nest.loop(product.points(), "points");
    nest.loop(geometry.m_tiles * (plan.task.n / plan.tile.n), "tiles");
    nest.line(fmt::format("multiply {0} x {1} by {1} x {2} in registers", plan.tile.k,
                          plan.panel.patch.positions(), plan.tile.n));
    nest.return_to(round_depth);
    nest.line(is_winograd ? "transform the sums back" : "keep the sums");
    nest.return_to(1);
    nest.line(plan.task.parts > 1 ? fmt::format("add up {} parts, and store them", plan.task.parts)
                                  : "store each task's sums");

    return row("product", fmt::format("K {} by N {}, summed over M {}; {}", geometry.forward.k, product.n,
                                      product.planes() * product.height.positions * product.width.positions,
                                      counted(product.sets, "set"))) +
           merging_text(geometry.forward.plan) + transform_text(geometry.forward.plan) + "\nlevels\n" +
           row("task", fmt::format("K {}, N {}, M in {}", plan.task.k, plan.task.n,
                                   counted(plan.task.parts, "part"))) +
           row("step",
               fmt::format("M {}  ({})", plan.panel.patch.positions(), patch_text(plan.panel.patch))) +
           row("tile", fmt::format("K {}, N {}", plan.tile.k, plan.tile.n)) +
           memory_text(memory_use(problem, plan, machine)) + nest.text();
}

std::vector<MemoryUse> uses_of(const Pad &problem, const PadPlan &plan, const CpuMachine &machine) {
    return {{"L1", "a fold and its source", 2 * plan.block.positions() * element_bytes(problem.dtype),
             machine.l1_bytes}};
}

MemoryUse register_use(const RegisterTile &tile, const CpuMachine &machine) {
    return {"registers", "a tile, a row of weights, a source value",
            f32_bytes * ((tile.m + 1) * tile.width() + tile.lanes),
            machine.vector_registers * machine.vector_bytes};
}

std::vector<MemoryUse> uses_of(const Convolution &problem, const WeightGradientPlan &plan,
                               const CpuMachine &machine) {
    const GradientGeometry geometry(make_contraction(problem, plan), plan);
    return {register_use(plan.tile.in_registers(), machine),
            {"L2", "a patch of both operands, and the sums", geometry.panel_bytes() + geometry.sums_bytes(),
             machine.l2_bytes}};
}

std::vector<MemoryUse> uses_of(const Convolution &problem, const ConvolutionPlan &plan,
                               const CpuMachine &machine) {
    const Geometry geometry(make_contraction(problem, plan), plan);
    return {
        register_use(plan.tile, machine),
        {"L1", "the source that a tile reads in one step", geometry.tile_source_bytes(), machine.l1_bytes},
        {"L2",
         fmt::format("a step's weights, and {} of panels and sums", bytes_text(scratch_bytes(problem, plan))),
         geometry.working_bytes(), machine.l2_bytes},
    };
}

// These kinds of plan have no use of memory to report. They are listed so that a new kind must decide.
template <typename PlanKind>
    requires std::same_as<PlanKind, SweepPlan> || std::same_as<PlanKind, InterpolationPlan> ||
             std::same_as<PlanKind, RecurrentPlan> || std::same_as<PlanKind, SequentialPlan> ||
             std::same_as<PlanKind, DefinitionPlan>
std::vector<MemoryUse> uses_of(const Op & /*problem*/, const PlanKind & /*plan*/,
                               const CpuMachine & /*machine*/) {
    return {};
}

std::string explain_kind(const Op & /*problem*/, const SequentialPlan & /*plan*/,
                         const CpuMachine & /*machine*/) {
    return row("loops", "plain C, on one thread");
}

}  // namespace

std::vector<MemoryUse> memory_use(const Problem &problem, const Plan &plan, const CpuMachine &machine) {
    return visit_together<std::vector<MemoryUse>>(problem, plan, [&](const auto &op, const auto &kind) {
        return uses_of(planned_as(op), kind, machine);
    });
}

std::string explain(const Problem &problem, const Plan &plan, const CpuMachine &machine) {
    return row("machine", fmt::format("{}, {}", machine.name, counted(machine.cores, "core"))) +
           row("schedule", fmt::format("{}, {}", plan.schedule, plan.algorithm_name())) +
           visit_together<std::string>(problem, plan, [&](const auto &op, const auto &kind) {
               return (op.is_dynamic() ? row("planned as", to_text(planned_as(op))) : "") +
                      explain_kind(planned_as(op), kind, machine);
           });
}

std::string explain(const ascend::ChipPlan &chip, const AscendMachine &machine) {
    std::string text = row("machine", fmt::format("{}, {}", machine.name, counted(machine.cores, "core")));
    if (const auto *pad = std::get_if<PadPlan>(&chip.plan)) {
        for (const auto &[key, value] : chip.fields.items()) {
            text += row(key, value.is_string() ? value.get<std::string>() : value.dump());
        }
        return text + (chip.buffers.empty() ? "" : row("fold", patch_text(pad->block))) +
               memory_text(chip.buffers);
    }
    const auto &plan = std::get<ConvolutionPlan>(chip.plan);
    Nest nest;
    nest.line("each core, for each of its tasks:");
    nest.return_to(nest.depth() + 1);
    add_task_loops(nest, plan,
                   {.k = chip.k, .keeps_sums = plan.block.k < chip.k, .multiplied = "on the cube"});
    return text + levels_text(plan) + memory_text(chip.buffers) + nest.text();
}

}  // namespace tilewright
