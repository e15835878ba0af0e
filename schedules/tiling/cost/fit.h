// Fits a cost profile to timings, and judges how well a profile ranks plans.
//
// The planner only compares plans for one problem, so both look mostly at the ratios between the plans of one
// layer. The clock's frequency drops out.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

// The cost model prices convolutions and their gradients, at known sizes.
bool has_estimate(const Problem &problem);

class TimedPlan {
public:
    TimedPlan(const Problem &problem, const Plan &plan, double seconds = 0);

    double estimate(const CpuMachine &machine) const;  // In cycles.
    double seconds() const { return seconds_; }

private:
    std::variant<Geometry, GradientGeometry> geometry_;
    double seconds_;
};

// Some plans for one problem, which were timed side by side. There is at least one.
using TimedLayer = std::vector<TimedPlan>;

// The profile that best explains the timings, starting from the machine's own. A number on which they have
// little bearing stays near where it started.
CostProfile fit_profile(std::span<const TimedLayer> layers, const CpuMachine &machine);

struct Ranking {
    double correlation = 0;  // Spearman's rank correlation between the estimates and the times.
    double regret = 1;       // The time of the plan with the least estimate, over that of the fastest.
};

Ranking judge_ranking(const TimedLayer &layer, const CpuMachine &machine);

}  // namespace tilewright
