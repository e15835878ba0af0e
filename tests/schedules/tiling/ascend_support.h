#pragma once

#include "problem/text.h"
#include "schedules/tiling/chip_planner.h"
#include "tests/fixtures.h"

namespace tilewright {

inline AscendMachine chip_named(const std::string &name) {
    const std::optional<AscendMachine> chip = ascend_machine_named(name);
    return chip ? *chip : throw std::invalid_argument(name);
}

inline PlanOptions scheduled_by(Schedule schedule) {
    PlanOptions options;
    options.schedule = schedule;
    return options;
}

// What `tilewright plan --machine` works out.
inline ascend::ChipPlan chip_plan(const std::string &text, const AscendMachine &chip = {},
                                  const PlanOptions &options = scheduled_by(Schedule::ascend)) {
    return ascend::admit_and_tile(parse_unvalidated(text), chip, options);
}

}  // namespace tilewright
