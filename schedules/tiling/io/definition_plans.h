// A DefinitionPlan as text.
#pragma once

#include <string>

#include "schedules/tiling/plan/definition_plan.h"

namespace tilewright {

// What `tilewright plan` prints.
std::string explain_definition(const Op &problem, const DefinitionPlan &plan);

}  // namespace tilewright
