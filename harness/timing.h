#pragma once

#include <functional>
#include <span>
#include <vector>

namespace tilewright {

struct TimingOptions {
    int rounds = 5;
    double turn_seconds = 0.02;  // A turn is at least one call.
    double pause_seconds = 0.0;  // Before each turn, for another contestant's threads to fall asleep.
};

// Times the contestants in turns, so that a machine whose speed drifts treats them alike. Returns for each
// the median, over the rounds, of the fastest call of its turn, in seconds.
std::vector<double> time_in_turns(std::span<const std::function<void()>> contestants,
                                  const TimingOptions &options);

double median(std::vector<double> values);

}  // namespace tilewright
