#pragma once

#include <functional>
#include <vector>

#include "problem/problem.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/plan/machine.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {

// Returns the best plan for each algorithm and register tile, with the cheapest first. Direct and depthwise
// plans come from the method of ascend/method.h, applied to a CPU's registers and caches. Winograd's come
// from a search, which is made only for the most promising few `transforms`.
std::vector<PricedPlan> cpu_candidates(const Problem &problem, const CpuMachine &machine,
                                       size_t transforms = 6);

// These transform the product of `direct`. Each price includes the fallback's expected share of
// `direct_cycles`.
std::vector<PricedConvolution> winograd_candidates(const Convolution &problem, const CpuMachine &machine,
                                                   const ConvolutionPlan &direct, size_t transforms,
                                                   double direct_cycles);

std::vector<PricedGradient> weight_gradient_candidates(const Convolution &problem, const CpuMachine &machine,
                                                       size_t transforms);

bool may_read_in_place(const Convolution &problem, const Contraction &product, const ConvolutionPlan &plan);

// Decides what a plan prefetches, which is its last decision, and prices it.
PricedConvolution priced_with_prefetching(Geometry geometry, const CpuMachine &machine);

// Of the transforms that are accurate enough, returns the `count` for which `sketch` gives the fewest cycles.
// Each comes as `seed`, with its algorithm and its transform set.
std::vector<ConvolutionPlan> promising_transforms(
    const Convolution &problem, ConvolutionPlan seed, size_t count,
    const std::function<double(const ConvolutionPlan &)> &sketch);

PadPlan cpu_plan(const Pad &problem, const CpuMachine &machine);

// Plans a pad whose blocks hold at most `block_elements`, or one row if that is more.
PadPlan plan_pad_in_blocks(const Pad &problem, const CpuMachine &machine, int64_t block_elements);

}  // namespace tilewright
