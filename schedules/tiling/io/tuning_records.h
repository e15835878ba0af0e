// The plans that tuning found, as JSON Lines: see docs/formats.md.
#pragma once

#include <string>
#include <vector>

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

inline constexpr int tuning_format_version = 1;

// One line, without its end. The machine's cores are the threads that it was tuned for.
std::string tuning_record(const StoredPlan &tuned, const CpuMachine &machine, double seconds,
                          double untuned_seconds);

struct TuningRecords {
    std::vector<StoredPlan> plans;     // Valid, for this machine, and the file's last for each problem.
    std::vector<std::string> skipped;  // "LINE: why", for each one that is damaged or stale.
};

TuningRecords parse_tuning_records(std::string_view text, const CpuMachine &machine);

}  // namespace tilewright
