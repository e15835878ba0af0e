#include "schedules/tiling/planner.h"

#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/chip_planner.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/from_chip.h"
#include "schedules/tiling/cpu/streaming_planner.h"
#include "schedules/tiling/plan/border.h"
#include "schedules/tiling/plan/contraction.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/pad_geometry.h"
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
    {"naive", Schedule::naive},
    {"adams2019", Schedule::adams2019},
    {"mullapudi2016", Schedule::mullapudi2016},
});

// The loops that one would write first: scalar, nothing staged, nothing blocked, a plane to each task.
Plan plan_naive(const Problem &problem) {
    if (problem.is_streaming()) {
        return plan_streaming_naively(problem);
    }
    if (problem.is_pad()) {
        PadPlan plan;
        plan.block = make_pad_geometry(planned_as(problem)).result_extents();
        plan.block.planes = 1;
        return plan;
    }
    const Contraction product = make_contraction(planned_as(problem));
    const int64_t k = product.depth.taps * product.window_taps() * product.source_channels;
    if (problem.is_weight_gradient()) {
        WeightGradientPlan plan;
        plan.channel_run = product.source_channels;
        plan.task.k = k;
        plan.step.patch.columns = product.width.positions;
        return fitted_to_dynamic_sizes(problem, plan);
    }
    ConvolutionPlan plan;
    plan.channel_run = product.source_channels;
    plan.task = {{1, product.height.positions, product.width.positions}, product.n, product.sets};
    plan.block.k = k;
    return fitted_to_dynamic_sizes(problem, plan);
}

// Weights are packed as one plain matrix for each phase and set.
Plan plan_for_autoscheduler(const Problem &problem, const CpuMachine &machine, const std::string &name) {
    if (!problem.is_convolution() || problem.layout == Layout::ascend ||
        Border(problem, {}).positions() > 0) {
        refuse("{} takes convolutions only, without layout=ascend or a gradient's padding_mode", name);
    }
    if (problem.is_weight_gradient()) {
        refuse("{} takes no weight gradient", name);
    }
    if (std::max(element_count(problem.input), element_count(output_shape(problem))) > max_flat_elements) {
        refuse("{} takes tensors of at most {} elements", name, max_flat_elements);
    }
    ConvolutionPlan plan;
    plan.autoscheduler = {name, machine.cores};
    if (problem.groups > 1 && make_contraction(problem).result_channels == 1) {
        plan.algorithm = Algorithm::depthwise;
    }
    const Contraction product = make_contraction(problem, plan);
    plan.channel_run = product.source_channels;
    plan.tile.n = product.n;
    return plan;
}

Plan plan_with(Schedule algorithm, const Problem &problem, const CpuMachine &machine) {
    for (const PricedPlan &candidate : cpu_candidates(problem, machine)) {
        if (candidate.plan.algorithm_name() == name_of(algorithm)) {
            return candidate.plan;
        }
    }
    refuse("the {} algorithm needs a convolution{}", name_of(algorithm),
           algorithm == Schedule::winograd ? " with math=fast and known, overlapping windows"
           : algorithm == Schedule::dot
               ? " in bf16 with an even number of channels, and a CPU with bf16 dot products"
           : algorithm == Schedule::depthwise ? " with groups"
                                              : "");
}

const Plan *stored_plan(const Problem &problem, const PlanOptions &options) {
    const auto found = std::ranges::find(options.stored, problem, &StoredPlan::problem);
    return found != options.stored.end()                                      ? &found->plan
           : options.schedule == Schedule::file && options.stored.size() == 1 ? &options.stored.front().plan
                                                                              : nullptr;
}

// A file spells the plans of a convolution and of a weight gradient alike, so its only plan may serve either.
Plan lent_to(const Problem &problem, const Plan &plan) {
    if (const auto *convolution = std::get_if<ConvolutionPlan>(&plan);
        convolution != nullptr && problem.is_weight_gradient()) {
        return refusing_at("the plan is invalid", [&] { return as_weight_gradient(*convolution, 1); });
    }
    if (const auto *gradient = std::get_if<WeightGradientPlan>(&plan);
        gradient != nullptr && gradient->task.parts == 1 && !problem.is_weight_gradient()) {
        return as_convolution(*gradient);
    }
    return plan;
}

Plan run_planner(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    switch (options.schedule) {
    case Schedule::cpu: return cpu_candidates(problem, machine).front().plan;
    case Schedule::direct:
    case Schedule::winograd:
    case Schedule::dot:
    case Schedule::depthwise: return plan_with(options.schedule, problem, machine);
    case Schedule::naive: return plan_naive(problem);
    case Schedule::adams2019: return plan_for_autoscheduler(problem, machine, "Adams2019");
    case Schedule::mullapudi2016: return plan_for_autoscheduler(problem, machine, "Mullapudi2016");
    case Schedule::ascend:
    case Schedule::table:
        return ascend::plan_on_cpu(
            problem, ascend::tile_for_chip(problem, options.chip_for(machine), options), machine);
    case Schedule::tuned:
    case Schedule::file: break;
    }
    if (const Plan *plan = stored_plan(problem, options)) {
        return lent_to(problem, *plan);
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

AscendMachine PlanOptions::chip_for(const CpuMachine &machine) const {
    AscendMachine like_host;
    like_host.cores = machine.cores;
    return chip.value_or(like_host);
}

Plan make_plan(const Problem &problem, const CpuMachine &machine, const PlanOptions &options) {
    if (options.schedule == Schedule::tuned && stored_plan(problem, options) == nullptr) {
        return make_plan(problem, machine);
    }
    if (problem.is_dynamic() && (options.follows_chip() || options.schedule == Schedule::adams2019 ||
                                 options.schedule == Schedule::mullapudi2016)) {
        refuse("--schedule {}: needs every size to be known, with no '?'", name_of(options.schedule));
    }
    Plan plan = run_planner(problem, machine, options);
    plan.schedule = name_of(options.schedule);
    validate(problem, plan);
    return plan;
}

}  // namespace tilewright
