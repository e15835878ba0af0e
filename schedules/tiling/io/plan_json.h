#pragma once

#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// The version of the object that `tilewright plan --json` prints.
inline constexpr int plan_format_version = 1;

nlohmann::ordered_json to_json(const Plan &plan);
std::string to_json_text(const Plan &plan);

// The fields in which `plan` differs from `from`, each as in `tile.m=6`.
std::vector<std::string> differences(const Plan &plan, const Plan &from);

// Refuses a missing or unknown field. The problem decides which kind of plan the fields make, and the plan
// has yet to be validated for it.
Plan plan_from_json(const nlohmann::ordered_json &json, const Problem &problem);

// Reads what `tilewright plan --json` printed, for one problem or for a list.
std::vector<StoredPlan> parse_plan_file(std::string_view text);

}  // namespace tilewright
