// Machine files. docs/formats.md describes them.
#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

inline constexpr int machine_format_version = 1;

nlohmann::ordered_json to_json(const Machine &machine);

// A field that the file leaves out is `host`'s, or a 910B's.
Machine parse_machine(std::string_view text, const CpuMachine &host);

}  // namespace tilewright
