#include "schedules/tiling/io/explain_streaming.h"

#include "schedules/tiling/io/text_layout.h"
#include "schedules/tiling/plan/reduce_geometry.h"

namespace tilewright {
namespace {

// Adds the tasks, and the loops that each one runs, down to loop `first`, whose steps are `innermost`.
void add_tasks(Nest &nest, const Sizes &steps, TaskCut cut, int64_t first, std::string_view innermost) {
    nest.loop(task_count(steps, cut), "tasks", "parallel for");
    for (int64_t i = cut.loop; i >= first; --i) {
        nest.loop(i == cut.loop ? Size(cut.steps) : steps[i], i == first ? innermost : "steps");
    }
}

}  // namespace

std::string explain_kind(const Streaming &problem, const SweepPlan &plan, const CpuMachine & /*machine*/) {
    const Sizes steps = sweep_steps(loop_nest(problem), plan);
    Nest nest;
    add_tasks(nest, steps, plan.task, plan.vector_loop, plan.transposed_loop != 0 ? "squares" : "vectors");
    if (plan.transposed_loop != 0) {
        nest.line(fmt::format("transpose {0} x {0} elements of the input in registers", plan.lanes));
        nest.loop(plan.lanes, "rows", "unrolled for");
    }
    nest.loop(product_of({steps.begin(), steps.begin() + plan.vector_loop}), "interleaved vectors",
              "unrolled for");
    const int64_t taps = window_taps(loop_nest(problem));
    nest.line(fmt::format("{}, and store {}",
                          taps > 1 ? "combine " + counted(taps, "tap") : "apply the steps",
                          counted(plan.lanes, "lane")));
    return nest.text();
}

std::string explain_kind(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine) {
    const ReduceGeometry g(problem, plan);
    const std::string fold = fmt::format("in {} that hold {}", counted(plan.lanes, "lane"),
                                         word_for(plan.lanes_hold, lanes_words));
    Nest nest;
    if (plan.has_parts) {
        nest.loop(g.parts(), "parts", "parallel for");
        nest.line(fmt::format("fold {} {}", counted(plan.part_steps, "step"), fold));
        nest.return_to(1);
    }
    add_tasks(nest, g.kept_steps(), plan.task, 0, "blocks");
    nest.line(plan.has_parts ? "combine the parts" : "fold every row " + fold);
    nest.line("finish " + counted(plan.block, "output"));

    std::string memory;
    for (const MemoryUse &use : uses_of(problem, plan, machine)) {
        memory += row("scratch", fmt::format("{} for {}", bytes_text(use.bytes), use.holds));
    }
    return memory + nest.text();
}

std::string explain_kind(const Interpolation &problem, const InterpolationPlan &plan,
                         const CpuMachine & /*machine*/) {
    Nest nest;
    add_tasks(nest, plan.steps(problem.extents()), plan.task, 0, "blocks");
    nest.line("make a table of the taps of " + counted(plan.positions, "position"));
    nest.loop(plan.rows, "rows");
    nest.line(fmt::format("add up the taps, which {} {}", counted(plan.lanes, "lane"),
                          plan.gathers ? "gather" : "load whole"));
    return nest.text();
}

std::string explain_kind(const Recurrent &problem, const RecurrentPlan &plan,
                         const CpuMachine & /*machine*/) {
    Nest nest;
    nest.loop(task_count(problem, plan), "tasks", "parallel for");
    nest.loop(problem.output_sizes()[1], "time steps");
    nest.loop(ceil_div(problem.units(), plan.lanes), "vectors of units");
    nest.line(fmt::format("multiply the weights of {} at a time by {}, in {} along K",
                          counted(plan.tile.units, "unit"), counted(plan.tile.sequences, "sequence"),
                          counted(plan.tile.k_lanes, "lane")));
    nest.line("apply the gates, and store " + counted(plan.lanes, "lane"));
    return nest.text();
}

std::vector<MemoryUse> uses_of(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine) {
    if (!plan.has_parts) {
        return {};
    }
    return {{"L2", "the states of the parts", ReduceGeometry(problem, plan).typical_part_bytes(),
             machine.l2_bytes}};
}

}  // namespace tilewright
