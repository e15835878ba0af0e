#include "schedules/tiling/planner.h"

#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/chip_planner.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/from_chip.h"
#include "schedules/tiling/cpu/plain_planner.h"
#include "schedules/tiling/cpu/recurrent_planner.h"
#include "schedules/tiling/cpu/streaming_planner.h"
#include "schedules/tiling/plan/tactics.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

constexpr auto schedule_words = std::to_array<Spelling<Schedule>>({
    {"cpu", Schedule::cpu},
    {"direct", Schedule::direct},
    {"winograd", Schedule::winograd},
    {"dot", Schedule::dot},
    {"depthwise", Schedule::depthwise},
    {"ascend", Schedule::ascend},
    {"table", Schedule::table},
    {"tuned", Schedule::tuned},
    {"plain", Schedule::plain},
    {"plain:ascend", Schedule::plain_ascend},
    {"plain:table", Schedule::plain_table},
    {"naive", Schedule::naive},
    {"adams2019", Schedule::adams2019},
    {"mullapudi2016", Schedule::mullapudi2016},
});

Plan plan_with(Schedule algorithm, const Problem &problem, const CpuMachine &machine) {
    for (const PricedPlan &candidate : cpu_candidates(problem, machine)) {
        if (candidate.plan.algorithm_name() == name_of(algorithm)) {
            return candidate.plan;
        }
    }
    refuse("the {} algorithm needs a convolution{}", name_of(algorithm),
           algorithm == Schedule::winograd
               ? " with math=fast, known, overlapping windows, and steps that keep NaN"
           : algorithm == Schedule::dot ? " in bf16 with an even number of channels and steps that keep NaN, "
                                          "and a CPU with bf16 dot products"
           : algorithm == Schedule::depthwise ? " with groups"
                                              : "");
}

const Plan *stored_plan(const Problem &problem, const PlanOptions &options) {
    const auto found = std::ranges::find(options.stored, problem, &StoredPlan::problem);
    return found != options.stored.end()                                      ? &found->plan
           : options.schedule == Schedule::file && options.stored.size() == 1 ? &options.stored.front().plan
                                                                              : nullptr;
}

template <typename Kind>
    requires DefinitionPlan::serves<Kind>
DefinitionPlan naive_plan(const Kind & /*problem*/) {
    return {NaivePlan{}};
}

SequentialPlan naive_plan(const Sequential & /*problem*/) {
    return {};
}

Plan run_planner(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    switch (options.schedule) {
    case Schedule::cpu: return cpu_candidates(problem, machine).front().plan;
    case Schedule::direct:
    case Schedule::winograd:
    case Schedule::dot:
    case Schedule::depthwise: return plan_with(options.schedule, problem, machine);
    case Schedule::plain:
    case Schedule::plain_ascend:
    case Schedule::plain_table: return make_plain_plan(problem, machine, options);
    case Schedule::naive: return std::visit([](const auto &op) { return Plan(naive_plan(op)); }, problem);
    case Schedule::adams2019: return DefinitionPlan{AutoschedulerPlan{"Adams2019", machine.cores}};
    case Schedule::mullapudi2016: return DefinitionPlan{AutoschedulerPlan{"Mullapudi2016", machine.cores}};
    case Schedule::ascend:
    case Schedule::table:
        return ascend::plan_on_cpu(
            problem, ascend::tile_for_chip(problem, options.chip_for(machine), options), machine);
    case Schedule::tuned:
    case Schedule::file: break;
    }
    if (const Plan *plan = stored_plan(problem, options)) {
        return *plan;
    }
    refuse("the plan file holds no plan for this problem");
}

}  // namespace

std::vector<Schedule> named_schedules() {
    std::vector<Schedule> all(schedule_words.size());
    std::ranges::transform(schedule_words, all.begin(), &Spelling<Schedule>::value);
    return all;
}

Schedule schedule_named(std::string_view name) {
    return value_for(name, schedule_words, "schedule");
}

std::string_view name_of(Schedule schedule) {
    return schedule == Schedule::file ? "file" : word_for(schedule, schedule_words);
}

Schedule tiling_of(Schedule schedule) {
    using enum Schedule;
    return schedule == plain          ? cpu
           : schedule == plain_ascend ? ascend
           : schedule == plain_table  ? table
                                      : schedule;
}

AscendMachine PlanOptions::chip_for(const CpuMachine &machine) const {
    AscendMachine like_host;
    like_host.cores = machine.cores;
    return chip.value_or(like_host);
}

Plan make_plan(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    if (options.schedule == Schedule::tuned && stored_plan(problem, options) == nullptr) {
        return make_plan(problem, machine);
    }
    if (problem->is_dynamic() && (options.follows_chip() || options.schedule == Schedule::adams2019 ||
                                  options.schedule == Schedule::mullapudi2016)) {
        refuse("--schedule {}: needs every size to be known, with no '?'", name_of(options.schedule));
    }
    Plan plan = run_planner(problem, machine, options);
    plan.schedule = name_of(options.schedule);
    validate(problem, plan);
    return with_tactics(problem, plan);
}

DefinitionPlan make_plain_plan(const Problem &problem, const CpuMachine &machine, PlanOptions options) {
    using enum Schedule;
    const Schedule planner = options.schedule = tiling_of(options.schedule);
    if (planner == winograd || planner == dot || planner == tuned || planner == adams2019 ||
        planner == mullapudi2016) {
        refuse("schedule={}: the plain schedule follows cpu, direct, depthwise, ascend or table",
               name_of(planner));
    }
    // A definition sums one channel at a time, so it takes the plan of direct sums in f32.
    Problem strict = problem;
    if (auto *convolution = strict.as<Convolution>()) {
        convolution->math = convolution->math == Math::fast ? Math::strict : convolution->math;
        if (convolution->is_quantised()) {
            convolution->dtype = DataType::f32;
            convolution->quantisation = {};
            convolution->fusion.output_type.reset();
        }
    }
    CpuMachine in_f32 = machine;
    in_f32.bf16_dot = 0;
    DefinitionPlan plan = as_plain(problem, make_plan(strict, in_f32, options), machine);
    validate(problem, plan);
    return plan;
}

}  // namespace tilewright
