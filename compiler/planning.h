// A problem to a kernel, with a plan for each variant of the target.
#pragma once

#include <functional>

#include "compiler/emit/kernel.h"
#include "schedules/tiling/planner.h"

namespace tilewright {

struct Planning {
    CpuMachine cpu;
    PlanOptions options;
    Target target;
    std::function<void(const std::string &)> warn = [](const std::string & /*message*/) {};

    // Plans a problem, and warns if a plan from a file needs more registers than the CPU has.
    Plan plan(const Problem &problem) const;
};

Kernel plan_kernel(const std::string &name, const Problem &problem, const std::vector<Planning> &plannings);

}  // namespace tilewright
