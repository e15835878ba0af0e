#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace tilewright {

// The standard fixes its engines but not its distributions, and baselines need the same data everywhere.
class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}

    uint64_t bits() { return engine_(); }
    int64_t between(int64_t least, int64_t most) {
        return least + static_cast<int64_t>(bits() % (most - least + 1));
    }
    double fraction() { return std::ldexp(static_cast<double>(bits() >> 11), -53); }

    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - fraction()));
        return radius * std::cos(2 * std::numbers::pi * fraction());
    }

    // From 1 to `most`, as often below 10 as from 10 to 100.
    int64_t size(int64_t most) { return std::llround(std::pow(static_cast<double>(most), fraction())); }
    bool one_in(int64_t count) { return between(1, count) == 1; }
    int64_t mostly_one(int64_t most) { return between(0, 1) == 0 ? 1 : size(most); }

    template <typename Enum>
    Enum up_to(Enum last) {
        return static_cast<Enum>(between(0, static_cast<int64_t>(last)));
    }

private:
    std::mt19937_64 engine_;
};

}  // namespace tilewright
