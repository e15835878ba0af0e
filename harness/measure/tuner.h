// Searches the plans around the planner's for a faster one.
#pragma once

#include <optional>

#include "harness/measure/benchmark.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

struct Tuning {
    Contestant untuned;
    Contestant best;  // The fastest so far.
    int64_t tried = 0;
    std::vector<Contestant> leaders;  // The fastest few of the candidates that were tried, in order.
    std::vector<Contestant> faulty;   // Valid plans whose kernels were wrong or crashed.
    bool is_confirmed = false;        // `best` was clearly the faster when the two met again.
};

struct TuningOptions {
    double budget_seconds = 60;
    std::optional<Plan> earlier_winner;
    std::function<void(const Tuning &, double seconds)> progress;
};

// Climbs from the planner's plan and its runners-up, to whichever neighbour is faster. Throws if the
// planner's own fails.
Tuning tune(const Problem &problem, const CpuMachine &machine, BenchmarkOptions benchmark,
            const TuningOptions &options);

}  // namespace tilewright
