#pragma once

#include <functional>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

inline constexpr int64_t most_planned_scratch_bytes = 4 << 20;

// The method of steps.h, given a CPU's registers and caches: the best plan around each algorithm and register
// tile, the cheapest first. Winograd's are for the `transforms` that promise most.
std::vector<PricedPlan> cpu_candidates(const Problem &problem, const CpuMachine &machine,
                                       size_t transforms = 4);
std::vector<PricedConvolution> winograd_candidates(const Problem &problem, const CpuMachine &machine,
                                                   bool has_phases_in_n, size_t transforms);

std::vector<PricedGradient> weight_gradient_candidates(const Problem &problem, const CpuMachine &machine,
                                                       size_t transforms);

bool may_read_in_place(const Problem &problem, const Contraction &product, const ConvolutionPlan &plan);

// Completes a plan that is otherwise whole.
PricedConvolution priced_with_prefetching(Geometry geometry, const CpuMachine &machine);

// Of the transforms that are accurate enough, the `count` for which `sketch` gives the fewest cycles: each as
// the algorithm part of a plan.
std::vector<ConvolutionPlan> promising_transforms(
    const Problem &problem, bool has_phases_in_n, size_t count,
    const std::function<double(const ConvolutionPlan &)> &sketch);

PadPlan plan_cpu_pad(const Problem &problem, const CpuMachine &machine);

// A pad whose blocks hold at most `block_elements`, or else one row.
PadPlan plan_pad_in_blocks(const Problem &problem, const CpuMachine &machine, int64_t block_elements);

}  // namespace tilewright
