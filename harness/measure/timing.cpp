#include "harness/measure/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>

namespace tilewright {
namespace {

double fastest_call(const std::function<void()> &call, const TimingOptions &options) {
    // Sleeping would let the core slow down.
    for (const double end = now_seconds() + options.pause_seconds; now_seconds() < end;) {
    }
    double fastest = std::numeric_limits<double>::infinity();
    const double end = now_seconds() + options.turn_seconds;
    double start = now_seconds();
    do {
        call();
        const double stop = now_seconds();
        fastest = std::min(fastest, stop - start);
        start = stop;
    } while (start < end);
    return fastest;
}

}  // namespace

double now_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Timing Timing::of(std::vector<double> turns) {
    std::ranges::sort(turns);
    const auto quantile = [&](double share) {
        const double at = share * static_cast<double>(turns.size() - 1);
        return std::lerp(turns[static_cast<size_t>(at)], turns[static_cast<size_t>(std::ceil(at))],
                         at - std::floor(at));
    };
    return {quantile(0.5), quantile(0.25), quantile(0.75)};
}

bool Timing::is_too_close_to(const Timing &other) const {
    // Where code and data happen to lie changes a time by this much, however steady its turns are.
    constexpr double least_ratio = 1.02;
    return low_seconds <= other.high_seconds * least_ratio && other.low_seconds <= high_seconds * least_ratio;
}

std::vector<Timing> time_in_turns(std::span<const std::function<void()>> contestants,
                                  const TimingOptions &options) {
    std::vector<std::vector<double>> turns(contestants.size());
    for (int round = 0; round < options.rounds; ++round) {
        for (size_t i = 0; i < contestants.size(); ++i) {
            if (std::reduce(turns[i].begin(), turns[i].end()) < options.most_seconds) {
                turns[i].push_back(fastest_call(contestants[i], options));
            }
        }
    }
    std::vector<Timing> timings(turns.size());
    std::ranges::transform(turns, timings.begin(), Timing::of);
    return timings;
}

}  // namespace tilewright
