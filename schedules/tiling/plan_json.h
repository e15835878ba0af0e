#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "schedules/tiling/plan.h"

namespace tilewright {

// Of the object that `tilewright plan --json` prints.
inline constexpr int plan_format_version = 1;

nlohmann::ordered_json to_json(const Plan &plan);
std::string to_json_text(const Plan &plan);

}  // namespace tilewright
