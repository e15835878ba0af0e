#include "schedules/tiling/planner.h"

#include "problem/vocabulary.h"
#include "schedules/tiling/ascend/chip_planner.h"
#include "schedules/tiling/ascend/on_cpu.h"
#include "schedules/tiling/contraction.h"
#include "schedules/tiling/cpu_planner.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/validator.h"

namespace tilewright {
namespace {

constexpr auto schedule_words = std::to_array<Spelling<Schedule>>({
    {"cpu", Schedule::cpu},
    {"naive", Schedule::naive},
    {"ascend", Schedule::ascend},
    {"table", Schedule::table},
});

// The loops that one would write first: scalar, nothing staged, nothing blocked, a plane to each task.
Plan plan_naive(const Problem &problem) {
    Plan plan;
    if (problem.is_pad()) {
        plan.algorithm = Algorithm::gather;
        plan.fold = make_gather(problem).result_extents();
        plan.fold.planes = 1;
        return plan;
    }
    const Contraction product = make_contraction(problem);
    plan.channel_run = product.source_channels;
    plan.task = {{1, product.height.positions, product.width.positions}, product.n, product.sets};
    plan.block.k = product.depth.taps * product.window_taps() * product.source_channels;
    return plan;
}

Plan run_planner(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    switch (options.schedule) {
    case Schedule::cpu:
        return problem.is_pad() ? plan_cpu_gather(problem, machine) : plan_cpu_contraction(problem, machine);
    case Schedule::naive: return plan_naive(problem);
    default:
        return ascend::plan_on_cpu(
            problem, ascend::tile_for_chip(problem, options.chip_for(machine), options), machine);
    }
}

}  // namespace

Schedule schedule_named(std::string_view name) {
    return value_for(name, schedule_words, "schedule");
}

std::string_view name_of(Schedule schedule) {
    return word_for(schedule, schedule_words);
}

AscendMachine PlanOptions::chip_for(const CpuMachine &machine) const {
    AscendMachine like_host;
    like_host.cores = machine.cores;
    return chip.value_or(like_host);
}

Plan make_plan(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    Plan plan = run_planner(problem, machine, options);
    plan.schedule = name_of(options.schedule);
    validate(problem, plan);
    return plan;
}

}  // namespace tilewright
