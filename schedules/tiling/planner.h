// Chooses a planner by its name, runs it, and validates its plan.
#pragma once

#include <optional>
#include <string_view>

#include "problem/problem.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

enum class Schedule {
    cpu,
    direct,  // This and the next three are `cpu`, held to one algorithm.
    winograd,
    dot,
    depthwise,
    ascend,
    table,
    tuned,  // It takes a tuning record's plan if there is one, and is otherwise `cpu`.
    plain,  // This and the next five compile the definition, and not a tuned form.
    plain_ascend,
    plain_table,
    naive,
    adams2019,
    mullapudi2016,
    file,  // It takes its plan from a plan file.
};

std::vector<Schedule> named_schedules();  // Every schedule but `file` has a name.

Schedule schedule_named(std::string_view name);  // Refuses an unknown name.
std::string_view name_of(Schedule schedule);

// The schedule whose tiling this one follows. That is itself, unless it is one of the plain schedules.
Schedule tiling_of(Schedule schedule);

struct PlanOptions {
    Schedule schedule = Schedule::cpu;

    // The schedules `tuned` and `file` take their plans from here. If a file has only one plan, it serves any
    // problem that it is valid for.
    std::vector<StoredPlan> stored;

    // Only the schedules that follow a chip read the options below.
    std::optional<AscendMachine> chip;  // The default is a 910B with as many cores as the CPU.
    std::vector<int64_t> tiles;         // AKG's explicit h, co, m, k, n and perhaps w.
    std::optional<bool> bypass;
    std::optional<bool> pad_flag;

    bool follows_chip() const {
        return tiling_of(schedule) == Schedule::ascend || tiling_of(schedule) == Schedule::table;
    }
    AscendMachine chip_for(const CpuMachine &machine) const;
};

// Returns a validated plan that runs a valid problem on `machine`.
Plan make_plan(const Problem &problem, const CpuMachine &machine, const PlanOptions &options = {});

// The plain schedule's plan, with the levels that the options' tiling chooses for direct sums. `naive` gives
// its own plan.
DefinitionPlan make_plain_plan(const Problem &problem, const CpuMachine &machine, PlanOptions options = {});

}  // namespace tilewright
