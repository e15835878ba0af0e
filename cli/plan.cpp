#include "cli/verbs.h"
#include "schedules/tiling/chip_planner.h"
#include "schedules/tiling/io/explain.h"
#include "schedules/tiling/io/machine_json.h"
#include "schedules/tiling/io/plan_json.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// One problem's plan, both ways.
struct Shown {
    std::string text;
    Json json;
};

Json plan_json(const Machine &machine, const Plan &plan, const std::vector<MemoryUse> &uses) {
    Json memory = Json::array();
    for (const auto &[level, holds, bytes, capacity] : uses) {
        memory.push_back(
            {{"level", level}, {"holds", holds}, {"bytes", bytes}, {"capacity_bytes", capacity}});
    }
    return {{"machine", to_json(machine)}, {"plan", to_json(plan)}, {"memory", memory}};
}

Shown on_chip(const Problem &problem, const AscendMachine &machine, const PlanOptions &options) {
    if (problem->is_dynamic()) {
        refuse("--machine {}: needs every size to be known, with no '?'", machine.name);
    }
    ascend::ChipPlan chip = ascend::admit_and_tile(problem, machine, options);
    chip.plan.schedule = name_of(options.schedule);
    Shown shown{explain(chip, machine), plan_json(machine, chip.plan, chip.buffers)};
    shown.json["ascend"] = chip.fields;
    return shown;
}

Shown on_cpu(const Problem &problem, const Planning &planning) {
    const CpuMachine &cpu = planning.cpu;
    const PlanOptions &options = planning.options;
    const Plan plan = planning.plan(problem);
    if (plan.is_autoscheduled()) {
        refuse("--schedule {}: makes no plan; `compare --report` shows what it chose", plan.schedule);
    }
    Shown shown{explain(problem, plan, cpu), plan_json(cpu, plan, memory_use(problem, plan, cpu))};
    if (options.follows_chip()) {
        shown.json["ascend"] = ascend::tile_for_chip(problem, options.chip_for(cpu), options).fields;
    }
    return shown;
}

}  // namespace

ExitStatus run_plan(const Request &request, const PlanFlags &flags) {
    const Planning planning = request.planning();
    // A chip has no plain schedule, so that is always shown as it would run on the CPU.
    const Schedule schedule = planning.options.schedule;
    const std::optional<AscendMachine> chip =
        tiling_of(schedule) == schedule ? planning.options.chip : std::nullopt;
    std::string text;
    Json plans = Json::array();
    for (const ListEntry &entry : request.entries(chip ? Validation::later : Validation::now)) {
        const Shown shown = refusing_at(entry.place, [&] {
            return chip ? on_chip(entry.problem, *chip, planning.options) : on_cpu(entry.problem, planning);
        });
        text += fmt::format("{}{}{}{}\n{}", text.empty() ? "" : "\n", entry.name,
                            request.is_list() ? ": " : "", to_text(entry.problem), shown.text);
        Json json = request.is_list() ? Json{{"name", entry.name}} : Json{{"version", plan_format_version}};
        json["problem"] = to_text(entry.problem);
        json.update(shown.json);
        plans.push_back(json);
    }
    const Json json =
        request.is_list() ? Json{{"version", plan_format_version}, {"problems", plans}} : plans.front();
    fmt::print("{}", flags.json ? json_text(json) + '\n' : text);
    return exit_success;
}

}  // namespace tilewright
