#include "schedules/autoscheduler.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <set>

namespace tilewright {
namespace {

using Halide::Internal::Function;

bool skips_iterations(const Function &function) {
    return std::ranges::any_of(function.updates(), [](const Halide::Internal::Definition &update) {
        return !Halide::Internal::is_const_one(update.predicate());
    });
}

// Halide's sliding window reuses what earlier iterations produced, even those that a predicate has skipped.
void forbid_sliding(const Function &consumer) {
    for (auto &[name, producer] : Halide::Internal::find_direct_calls(consumer)) {
        if (name != consumer.name()) {
            producer.schedule().store_level() = producer.schedule().compute_level();
        }
    }
}

// ShiftInwards needs a region as long as its split. A consumer may ask for a shorter one, as at the edge of a
// padded image, and the producer would then read before the start of its input.
void stay_within_inputs(Function producer) {
    for (Halide::Internal::Split &split : producer.definition().schedule().splits()) {
        if (split.tail == Halide::TailStrategy::ShiftInwards) {
            split.tail = Halide::TailStrategy::GuardWithIf;
        }
    }
}

// With ShiftInwards, the last task moves back and shares elements with its neighbour. The two may round them
// differently, one with a fused multiply-add and one without, and then the bits depend on which finishes
// last.
void keep_tasks_apart(Function output) {
    Halide::Internal::StageSchedule &schedule = output.definition().schedule();
    std::set<std::string> across_tasks;
    for (const Halide::Internal::Dim &loop : schedule.dims()) {
        if (loop.is_parallel() && loop.for_type != Halide::Internal::ForType::Vectorized) {
            across_tasks.insert(loop.var);
        }
    }
    for (Halide::Internal::Split &split : std::views::reverse(schedule.splits())) {
        if (split.split_type == Halide::Internal::Split::FuseVars) {
            if (across_tasks.contains(split.old_var)) {
                across_tasks.insert({split.outer, split.inner});
            }
        } else if (across_tasks.contains(split.outer) || across_tasks.contains(split.inner)) {
            across_tasks.insert(split.old_var);
            if (split.tail == Halide::TailStrategy::ShiftInwards) {
                split.tail = Halide::TailStrategy::GuardWithIf;
            }
        }
    }
}

}  // namespace

Halide::AutoSchedulerResults autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target,
                                          const Halide::AutoschedulerParams &autoscheduler) {
    const Halide::AutoSchedulerResults results = pipeline.apply_autoscheduler(target, autoscheduler);
    for (const Halide::Func &output : pipeline.outputs()) {
        for (const auto &[name, function] : Halide::Internal::find_transitive_calls(output.function())) {
            if (skips_iterations(function)) {
                forbid_sliding(function);
            }
            if (name != output.name() && !function.has_extern_definition()) {
                stay_within_inputs(function);
            }
        }
        keep_tasks_apart(output.function());
    }
    return results;
}

std::string autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target,
                         const AutoschedulerPlan &plan) {
    Halide::AutoschedulerParams parameters(plan.name, {{"parallelism", std::to_string(plan.cores)}});
    if (plan.name == "Adams2019") {
        // Its default search, five passes with a beam of 32, does twenty times the work. Setting the
        // environment is safe, because this process lowers nothing else.
        parameters.extra["beam_size"] = "8";
        setenv("HL_NUM_PASSES", "1", 1);
        setenv("HL_NUM_THREADS", "1", 1);
    }
    return autoschedule(pipeline, target, parameters).schedule_source;
}

}  // namespace tilewright
