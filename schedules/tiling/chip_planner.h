#pragma once

#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/planner.h"

namespace tilewright::ascend {

// The tiling alone, of a meaningful problem.
ChipPlan tile_for_chip(const Problem &problem, const AscendMachine &chip, const PlanOptions &options);

// For any problem that parses: the chip's admission rules, then our general ones, then the tiling.
ChipPlan admit_and_tile(const Problem &problem, const AscendMachine &chip, const PlanOptions &options);

}  // namespace tilewright::ascend
