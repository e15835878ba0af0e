#include "schedules/tiling/io/explain_streaming.h"

#include "schedules/tiling/plan/reduce_geometry.h"

namespace tilewright {
namespace {

class LoopLines {
public:
    void line(std::string_view text) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text); }

    // A loop that runs once is left out.
    void loop(Size count, std::string_view what, std::string_view keyword = "for") {
        if (!count.is(1)) {
            line(fmt::format("{} {} {}:", keyword, count.is_known() ? std::to_string(count) : "?", what));
            ++depth_;
        }
    }

    // The tasks, and the loops that each one runs, down to loop `first`, whose steps are `innermost`.
    void tasks(const Sizes &steps, TaskCut cut, int64_t first, std::string_view innermost) {
        loop(task_count(steps, cut), "tasks", "parallel for");
        for (int64_t i = cut.loop; i >= first; --i) {
            loop(i == cut.loop ? Size(cut.steps) : steps[i], i == first ? innermost : "steps");
        }
    }

    void return_to_top() { depth_ = 1; }
    const std::string &text() const { return text_; }

private:
    std::string text_ = "\nloops\n";
    int depth_ = 1;
};

}  // namespace

std::string explain_kind(const Streaming &problem, const SweepPlan &plan, const CpuMachine & /*machine*/) {
    const Sizes steps = sweep_steps(loop_nest(problem), plan);
    LoopLines lines;
    lines.tasks(steps, plan.task, plan.vector_loop, plan.transposed_loop != 0 ? "squares" : "vectors");
    if (plan.transposed_loop != 0) {
        lines.line(fmt::format("transpose {0} x {0} elements of the input in registers", plan.lanes));
        lines.loop(plan.lanes, "rows", "unrolled for");
    }
    lines.loop(product_of({steps.begin(), steps.begin() + plan.vector_loop}), "interleaved vectors",
               "unrolled for");
    const int64_t taps = window_taps(loop_nest(problem));
    lines.line(fmt::format("{}, and store {}",
                           taps > 1 ? "combine " + counted(taps, "tap") : "apply the steps",
                           counted(plan.lanes, "lane")));
    return lines.text();
}

std::string explain_kind(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine) {
    const ReduceGeometry g(problem, plan);
    const std::string fold = fmt::format("in {} that hold {}", counted(plan.lanes, "lane"),
                                         word_for(plan.lanes_hold, lanes_words));
    LoopLines lines;
    if (plan.has_parts) {
        lines.loop(g.parts(), "parts", "parallel for");
        lines.line(fmt::format("fold {} {}", counted(plan.part_steps, "step"), fold));
        lines.return_to_top();
    }
    lines.tasks(g.kept_steps(), plan.task, 0, "blocks");
    lines.line(plan.has_parts ? "combine the parts" : "fold every row " + fold);
    lines.line("finish " + counted(plan.block, "output"));

    std::string memory;
    for (const MemoryUse &use : uses_of(problem, plan, machine)) {
        memory += fmt::format("  {:<12}{} for {}\n", "scratch", bytes_text(use.bytes), use.holds);
    }
    return memory + lines.text();
}

std::string explain_kind(const Interpolation &problem, const InterpolationPlan &plan,
                         const CpuMachine & /*machine*/) {
    LoopLines lines;
    lines.tasks(plan.steps(problem.extents()), plan.task, 0, "blocks");
    lines.line("make a table of the taps of " + counted(plan.positions, "position"));
    lines.loop(plan.rows, "rows");
    lines.line(fmt::format("add up the taps, which {} {}", counted(plan.lanes, "lane"),
                           plan.gathers ? "gather" : "load whole"));
    return lines.text();
}

std::string explain_kind(const Recurrent &problem, const RecurrentPlan &plan,
                         const CpuMachine & /*machine*/) {
    LoopLines lines;
    lines.loop(task_count(problem, plan), "tasks", "parallel for");
    lines.loop(problem.output_sizes()[1], "time steps");
    lines.loop(ceil_div(problem.units(), plan.lanes), "vectors of units");
    lines.line(fmt::format("multiply the weights of {} at a time by {}, in {} along K",
                           counted(plan.tile.units, "unit"), counted(plan.tile.sequences, "sequence"),
                           counted(plan.tile.k_lanes, "lane")));
    lines.line("apply the gates, and store " + counted(plan.lanes, "lane"));
    return lines.text();
}

std::vector<MemoryUse> uses_of(const Interpolation & /*problem*/, const InterpolationPlan & /*plan*/,
                               const CpuMachine & /*machine*/) {
    return {};
}

std::vector<MemoryUse> uses_of(const Recurrent & /*problem*/, const RecurrentPlan & /*plan*/,
                               const CpuMachine & /*machine*/) {
    return {};
}

std::vector<MemoryUse> uses_of(const Streaming & /*problem*/, const SweepPlan & /*plan*/,
                               const CpuMachine & /*machine*/) {
    return {};
}

std::vector<MemoryUse> uses_of(const Reduce &problem, const ReducePlan &plan, const CpuMachine &machine) {
    if (!plan.has_parts) {
        return {};
    }
    return {{"L2", "the states of the parts", ReduceGeometry(problem, plan).typical_part_bytes(),
             machine.l2_bytes}};
}

}  // namespace tilewright
