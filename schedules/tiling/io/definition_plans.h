// A DefinitionPlan as JSON and as text.
#pragma once

#include <string>

#include "schedules/tiling/plan/definition_plan.h"
#include "support/json_reading.h"

namespace tilewright {

// The `definition` object of a plan's JSON.
Json definition_to_json(const DefinitionPlan &plan);
DefinitionPlan definition_from_json(const Json &json);

// What `tilewright plan` prints.
std::string explain_definition(const Problem &problem, const DefinitionPlan &plan);

}  // namespace tilewright
