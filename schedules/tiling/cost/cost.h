// Estimates how long a plan takes on a CPU, well enough to rank plans for one problem.
#pragma once

#include <limits>

#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/machine.h"

namespace tilewright {

template <typename AnyPlan>
struct Priced {
    AnyPlan plan;
    double cycles = std::numeric_limits<double>::infinity();

    // Replaces this plan by the other, if the other is cheaper.
    void consider(const Priced &other) {
        if (other.cycles < cycles) {
            *this = other;
        }
    }
};
using PricedPlan = Priced<Plan>;
using PricedConvolution = Priced<ConvolutionPlan>;
using PricedGradient = Priced<WeightGradientPlan>;

// The cycles from the call until the last core finishes.
double estimated_cycles(const Geometry &geometry, const CpuMachine &machine);
double estimated_cycles(const GradientGeometry &geometry, const CpuMachine &machine);

// The time that a Winograd kernel's fallback should be expected to take on a network's real tensors, as a
// share of the time of direct sums. The estimates above are for data on which the guard rejects nothing.
double expected_fallback_share(const Convolution &problem, const Contraction &product);

double source_bytes(const Contraction &product);

// Pixels that are a multiple of half a page apart fall into two sets of L1, which then cannot keep what
// neighbouring windows of a depthwise product share. That matters little to strided windows, or where a
// vector is a whole cache line.
bool window_crowds_l1(const Contraction &product, int64_t lanes);

}  // namespace tilewright
