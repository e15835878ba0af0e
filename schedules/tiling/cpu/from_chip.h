#pragma once

#include "schedules/tiling/ascend/chip_plan.h"

namespace tilewright::ascend {

// Converts a chip's plan to one that a CPU can run. It keeps the tasks, panels, blocks, stretches of K and
// order, clamps them to the problem, and adds a register tile that divides the blocks. With a stride, the
// sizes apply to the product of each phase.
Plan plan_on_cpu(const Problem &problem, const ChipPlan &chip, const CpuMachine &machine);

}  // namespace tilewright::ascend
