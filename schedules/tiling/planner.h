// The door to all the planners.
#pragma once

#include <optional>
#include <string_view>

#include "problem/problem.h"
#include "schedules/tiling/machine.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

enum class Schedule { cpu, naive, ascend, table };

Schedule schedule_named(std::string_view name);  // Refuses an unknown one.
std::string_view name_of(Schedule schedule);

struct PlanOptions {
    Schedule schedule = Schedule::cpu;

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
