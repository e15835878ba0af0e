// Problems for property tests, and the smallest one that still shows a fault.
#pragma once

#include <functional>
#include <limits>

#include "harness/check/dice.h"
#include "problem/problem.h"

namespace tilewright {

struct DrawLimits {
    int64_t extent = 64;  // Of a spatial axis.
    int64_t channels = 2048;
    double work = std::numeric_limits<double>::infinity();  // Elements, and one for every 16 flops.
    bool has_dynamic_sizes = false;                         // Some problems then have a `?`.
    bool has_network_steps = false;  // The streaming ops and fused convolutions are then drawn too.
};

// A valid problem, of any op and with any keys.
Problem random_problem(Dice &dice, const DrawLimits &limits);

// Up to `count` other valid problems that a dynamic one's kernel serves. The first has the least sizes that
// it can.
std::vector<Problem> other_sizes(const Problem &problem, Dice &dice, size_t count);

// Drops keys and axes and lessens sizes, for as long as the problem stays valid and `fails`.
Problem shrunk(Problem problem, const std::function<bool(const Problem &)> &fails);

}  // namespace tilewright
