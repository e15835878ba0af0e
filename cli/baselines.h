// What `check` does for --against and --record.
#pragma once

#include <optional>

#include "cli/check_log.h"

namespace tilewright {

std::optional<Baseline> baseline_to_meet(const CheckFlags &flags);
Baseline baseline_to_fill(const Request &request, const std::string &file, std::optional<uint64_t> seed);

// It takes a kernel that has passed on its own.
Checked judged(const Baseline &before, const std::string &name, Checked checked);

ExitStatus record_if_passed(ExitStatus status, const CheckFlags &flags, const Baseline &now);

}  // namespace tilewright
