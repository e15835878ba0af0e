#pragma once

#include <functional>
#include <span>
#include <vector>

namespace tilewright {

struct TimingOptions {
    int rounds = 5;
    double turn_seconds = 0.02;  // A turn is at least one call.
    // This pause comes before each turn, so that another contestant's threads can fall asleep.
    double pause_seconds = 0.0;
    double most_seconds = 1e9;  // A contestant that has had this long takes no more turns.
};

// A timing summarises a contestant's turns, each of which yields its fastest call.
struct Timing {
    double seconds = 0;  // This is the median, and the other two are the quartiles.
    double low_seconds = 0;
    double high_seconds = 0;

    static Timing of(std::vector<double> turns);

    double spread() const { return (high_seconds - low_seconds) / 2 / seconds; }
    bool is_too_close_to(const Timing &other) const;
};

// Times the contestants in turns, so that a machine whose speed drifts treats them alike.
std::vector<Timing> time_in_turns(std::span<const std::function<void()>> contestants,
                                  const TimingOptions &options);

double now_seconds();

}  // namespace tilewright
