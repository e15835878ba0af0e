// Fits a cost profile to the machine that we run on, and tests it on layers that the fit has not seen.
#pragma once

#include "harness/measure/benchmark.h"
#include "problem/list.h"
#include "schedules/tiling/cost/fit.h"

namespace tilewright {

// The layers are dealt into this many groups, and each group is judged by a fit to all the others.
inline constexpr size_t fit_groups = 4;

// Small layers of every kind that the cost model prices, for users who bring none of their own.
std::vector<ListEntry> usual_fit_layers();

// How one layer fares under a profile that was fitted without it.
struct LayerVerdict {
    int64_t plans = 0;      // How many were timed.
    Ranking before, after;  // Of those plans, by the machine's own profile and by the fitted one.

    // The planner is run afresh with each profile, so it may find a plan that was not among those timed. This
    // is the time of the first plan over that of the second.
    double speedup = 1;
};

struct ProfileFit {
    CostProfile costs;                   // This is fitted to all the layers.
    std::vector<LayerVerdict> verdicts;  // There is one for each layer.
};

// Times at most `plans_per_layer` plans of each layer. Refuses too few layers, or one that has no estimate,
// and throws if a kernel is wrong or crashes.
ProfileFit fit_machine(std::span<const ListEntry> layers, const CpuMachine &machine, size_t plans_per_layer,
                       BenchmarkOptions benchmark);

}  // namespace tilewright
