#include "schedules/tiling/io/definition_plans.h"

#include <fmt/ranges.h>

#include "schedules/tiling/io/text_layout.h"
#include "support/words.h"

namespace tilewright {
namespace {

std::string loops_text(const Op &problem, const PlainPlan &plan) {
    std::vector<std::string_view> axes = {"x", "y", "z"};
    axes.resize(problem.input.size() - 2);
    const bool sums_positions = problem.is_weight_gradient();
    axes.insert(axes.end(), {sums_positions ? "i" : "c", sums_positions ? "c" : "n"});
    const auto box = [&](const Shape &sides) {
        std::vector<std::string> named;
        named.reserve(sides.size());
        for (size_t axis = 0; axis < sides.size(); ++axis) {
            named.push_back(fmt::format("{} {}", axes[axis], sides[axis]));
        }
        return fmt::to_string(fmt::join(named, ", "));
    };
    const std::string_view unit = sums_positions ? "along the outermost spatial axis" : "channels";
    const auto staged = [&](Staging staging, int64_t k) {
        constexpr std::array how = {"read in place", "staged once for each panel", "staged in each block",
                                    "staged for each column of tiles"};
        return how.at(static_cast<size_t>(staging)) +
               (staging == Staging::each_k_panel ? fmt::format(", {} {} at a time", k, unit) : "");
    };
    return "\nlevels\n" + row("task", box(plan.task)) + row("panel", box(plan.panel)) +
           row("block", fmt::format("{}; in steps of {} {}", box(plan.block), plan.block_k, unit)) +
           row("tile",
               fmt::format("{}; {} lanes along {}", box(plan.tile), plan.lanes, axes[plan.lane_axis])) +
           "\noperands\n" + row("source", staged(plan.source_staging, plan.source_k)) +
           row(sums_positions ? "gradient" : "weights", staged(plan.weight_staging, plan.weight_k));
}

std::string loops_text(const Op & /*problem*/, const PlainPadPlan &plan) {
    return row("loops",
               fmt::format("{} to a task, in vectors of {}", counted(plan.rows_per_task, "row"), plan.lanes));
}

std::string loops_text(const Op &problem, const NaivePlan & /*plan*/) {
    return row("loops", fmt::format("{} one element at a time, with a plane to each task",
                                    problem.flops() == 0 ? "copy or add" : "multiply and add"));
}

std::string loops_text(const Op & /*problem*/, const AutoschedulerPlan &plan) {
    return row("loops", "chosen by " + plan.name);
}

}  // namespace

std::string explain_kind(const Op &problem, const DefinitionPlan &plan, const CpuMachine & /*machine*/) {
    return std::visit([&](const auto &loops) { return loops_text(problem, loops); }, plan.loops);
}

}  // namespace tilewright
