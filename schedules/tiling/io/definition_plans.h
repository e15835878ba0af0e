// A DefinitionPlan as text.
#pragma once

#include <string>

#include "schedules/tiling/plan/definition_plan.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

// What `tilewright plan` prints.
std::string explain_kind(const Op &problem, const DefinitionPlan &plan, const CpuMachine &machine);

}  // namespace tilewright
