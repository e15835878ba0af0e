// The plans that tuning found, as JSON Lines: see docs/formats.md.
#pragma once

#include <string>
#include <vector>

#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

inline constexpr int tuning_format_version = 1;

// Returns one record, as a line without its newline. The machine's cores are the threads that the plan was
// tuned for.
std::string tuning_record(const StoredPlan &tuned, const CpuMachine &machine, double seconds,
                          double untuned_seconds);

struct TuningRecords {
    // These are the valid plans for this machine. Of several for one problem, only the last is kept.
    std::vector<StoredPlan> plans;
    // There is a "LINE: why" for each record that is damaged or no longer valid.
    std::vector<std::string> skipped;
};

TuningRecords parse_tuning_records(std::string_view text, const CpuMachine &machine);

}  // namespace tilewright
