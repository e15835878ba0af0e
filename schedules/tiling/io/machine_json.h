// Reads and writes machine files, which docs/formats.md describes.
#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "schedules/tiling/plan/machine.h"

namespace tilewright {

inline constexpr int machine_format_version = 1;

nlohmann::ordered_json to_json(const Machine &machine);

// A field that the file leaves out takes its value from `host`, or for a chip from its family.
Machine parse_machine(std::string_view text, const CpuMachine &host);

}  // namespace tilewright
