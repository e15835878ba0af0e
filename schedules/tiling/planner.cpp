#include "schedules/tiling/planner.h"

#include "problem/vocabulary.h"
#include "schedules/tiling/contraction.h"
#include "schedules/tiling/cpu_planner.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/validator.h"

namespace tilewright {
namespace {

constexpr auto schedule_words = std::to_array<Spelling<Schedule>>({
    {"cpu", Schedule::cpu},
    {"naive", Schedule::naive},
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

Plan run_planner(const Problem &problem, const CpuMachine &machine, Schedule schedule) {
    switch (schedule) {
    case Schedule::cpu: break;
    case Schedule::naive: return plan_naive(problem);
    }
    return problem.is_pad() ? plan_cpu_gather(problem, machine) : plan_cpu_contraction(problem, machine);
}

}  // namespace

Schedule schedule_named(std::string_view name) {
    return value_for(name, schedule_words, "schedule");
}

Plan make_plan(const Problem &problem, const CpuMachine &machine, Schedule schedule) {
    Plan plan = run_planner(problem, machine, schedule);
    plan.schedule = word_for(schedule, schedule_words);
    validate(problem, plan);
    return plan;
}

}  // namespace tilewright
