#pragma once

#include "schedules/tiling/ascend/chip_plan.h"
#include "schedules/tiling/planner.h"

namespace tilewright::ascend {

// Tiles a problem whose shapes make sense, without asking whether the chip's libraries would accept it.
ChipPlan tile_for_chip(const Problem &problem, const AscendMachine &chip, const PlanOptions &options);

// Takes any problem that parses. It applies the chip's admission rules, then our own, and then tiles it.
ChipPlan admit_and_tile(const Problem &problem, const AscendMachine &chip, const PlanOptions &options);

}  // namespace tilewright::ascend
