#pragma once

#include "schedules/tiling/ascend/chip_plan.h"

namespace tilewright::ascend {

// A chip's plan as a CPU runs it: the same tasks, panels, blocks, K steps and order, clamped to the problem,
// over a register tile that divides the blocks. With a stride, the sizes tile each phase's product.
Plan plan_on_cpu(const Problem &problem, const ChipPlan &chip, const CpuMachine &machine);

}  // namespace tilewright::ascend
