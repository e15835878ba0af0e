#pragma once

#include <string_view>

#include "problem/problem.h"
#include "schedules/tiling/machine.h"
#include "schedules/tiling/plan.h"

namespace tilewright {

enum class Schedule { cpu, naive };

Schedule schedule_named(std::string_view name);  // Refuses an unknown one.

// A validated plan that runs a valid problem on `machine`.
Plan make_plan(const Problem &problem, const CpuMachine &machine, Schedule schedule = Schedule::cpu);

}  // namespace tilewright
