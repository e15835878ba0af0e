// The door to all the planners.
#pragma once

#include <optional>
#include <string_view>

#include "problem/problem.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

enum class Schedule {
    cpu,
    direct,  // These four are `cpu`, held to one algorithm.
    winograd,
    dot,
    depthwise,
    ascend,
    table,
    tuned,  // A stored plan where there is one, else `cpu`.
    naive,
    adams2019,
    mullapudi2016,
    file,  // A stored plan.
};

std::vector<Schedule> named_schedules();  // All but `file`.

Schedule schedule_named(std::string_view name);  // Refuses an unknown one.
std::string_view name_of(Schedule schedule);

struct PlanOptions {
    Schedule schedule = Schedule::cpu;

    // For `tuned` and `file`. A file's only plan serves any problem that it is valid for.
    std::vector<StoredPlan> stored;

    // For `ascend` and `table`.
    std::optional<AscendMachine> chip;  // A 910B with the CPU's cores, if not given.
    std::vector<int64_t> tiles;         // AKG's explicit h, co, m, k, n and perhaps w.
    std::optional<bool> bypass;
    std::optional<bool> pad_flag;

    bool follows_chip() const { return schedule == Schedule::ascend || schedule == Schedule::table; }
    AscendMachine chip_for(const CpuMachine &machine) const;
};

// A validated plan that runs a valid problem on `machine`.
Plan make_plan(const Problem &problem, const CpuMachine &machine, const PlanOptions &options = {});

}  // namespace tilewright
