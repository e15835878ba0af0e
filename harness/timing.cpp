#include "harness/timing.h"

#include <algorithm>
#include <chrono>
#include <limits>

namespace tilewright {
namespace {

double now_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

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

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<double> time_in_turns(std::span<const std::function<void()>> contestants,
                                  const TimingOptions &options) {
    std::vector<std::vector<double>> turns(contestants.size());
    for (int round = 0; round < options.rounds; ++round) {
        for (size_t i = 0; i < contestants.size(); ++i) {
            turns[i].push_back(fastest_call(contestants[i], options));
        }
    }
    std::vector<double> medians(turns.size());
    std::ranges::transform(turns, medians.begin(), median);
    return medians;
}

}  // namespace tilewright
