// A Winograd task transforms its patch of the source once, for all of K. Then, a block of N at a time, it
// multiplies at every point and transforms the sums back.
#include <algorithm>
#include <cmath>

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/patch_search.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {
namespace {

constexpr int64_t most_packed_elements = 1 << 27;

class WinogradPlanner {
public:
    WinogradPlanner(const Convolution &problem, const CpuMachine &machine, const ConvolutionPlan &seed,
                    double direct_cycles)
        : machine_(machine),
          product_(make_contraction(problem, seed)),
          seed_(seed),
          fallback_cycles_(expected_fallback_share(problem, product_) * direct_cycles) {
        seed_.panel.order = Order::n_first;
    }

    // Prices the plan with one typical tile and a few blocks, which is enough to rank transforms.
    PricedConvolution sketch() const {
        const std::vector<RegisterTile> tiles = all_tiles();
        const auto area = [&](const RegisterTile &tile) -> int64_t {
            return (tile.m - (tile.vectors() > 2 ? 1 : 0)) * lesser(tile.n, product_.n) * tile.k_lanes;
        };
        return with_tile(std::ranges::max(tiles, {}, area), {2, 4, 12});
    }

    void add_candidates(std::vector<PricedConvolution> &candidates) const {
        for (const RegisterTile &tile : all_tiles()) {
            candidates.push_back(with_tile(tile, {1, 2, 3, 4, 6, 8, 16, 32}));
        }
    }

private:
    std::vector<RegisterTile> all_tiles() const {
        return register_tiles(product_, seed_, machine_.f32_lanes(), machine_);
    }

    PricedConvolution with_tile(const RegisterTile &tile,
                                std::initializer_list<int64_t> m_tile_counts) const {
        ConvolutionPlan plan = seed_;
        plan.tile = tile;
        plan.channel_run = round_up(product_.source_channels, tile.k_lanes);
        plan.block.k = plan.panel.source_k = product_.depth.taps * product_.window_taps() * plan.channel_run;
        unroll_tile(plan, product_, machine_);
        PricedConvolution cheapest;
        for (const int64_t m_tiles : m_tile_counts) {
            for (const Patch &patch : candidate_patches(product_, m_tiles * tile.m, tile.m, true)) {
                plan.task.patch = patch;
                plan.panel.m = plan.block.m = round_up(patch.positions(), tile.m);
                split_n(plan, cheapest);
            }
        }
        cheapest.cycles += fallback_cycles_;
        return cheapest;
    }

    // N is split among tasks only if there are too few patches for the cores, since each task then repeats
    // the source's transform. If a task is one block, its sums overwrite its panel. With several blocks it
    // keeps the panel, but holds fewer sums at a time.
    void split_n(ConvolutionPlan plan, PricedConvolution &cheapest) const {
        const int64_t few_sums_n = machine_.l2_bytes / 4 / f32_bytes / (product_.points() * plan.block.m);
        for (int64_t parts = 1; parts <= machine_.cores; parts *= 2) {
            plan.task.n = share_of(product_.n, parts, plan.tile.n);
            const Size tasks = consider(plan, plan.task.n, cheapest);
            if (plan.task.n > std::max({few_sums_n, plan.tile.n, plan.block.k})) {
                consider(plan, even_size(plan.task.n, few_sums_n, plan.tile.n), cheapest);
            }
            if (tasks >= 4 * machine_.cores) {
                return;
            }
        }
    }

    // Prices the plan with blocks of `block_n`, and returns its number of tasks.
    Size consider(ConvolutionPlan &plan, int64_t block_n, PricedConvolution &cheapest) const {
        plan.block.n = block_n;
        plan.panel.n = round_up(plan.task.n, block_n);
        const Geometry geometry(product_, plan);
        if (geometry.scratch_bytes() <= most_planned_scratch_bytes &&
            geometry.packed_elements() <= most_packed_elements) {
            cheapest.consider(priced_with_prefetching(geometry, machine_));
        }
        return geometry.tasks();
    }

    const CpuMachine &machine_;
    Contraction product_;
    ConvolutionPlan seed_;
    double fallback_cycles_;
};

// Lists the results that a Winograd tile may have along this axis, where 1 means no transform.
std::vector<int64_t> output_counts(const ProductAxis &axis) {
    std::vector<int64_t> counts = {1};
    for (int64_t outputs = 2; outputs <= axis.positions && can_transform(axis, outputs); ++outputs) {
        // A longer tile is only worth its extra point if that makes fewer tiles.
        if (transformed(axis, outputs).positions < transformed(axis, counts.back()).positions) {
            counts.push_back(outputs);
        }
    }
    return counts;
}

}  // namespace

std::vector<ConvolutionPlan> promising_transforms(
    const Convolution &problem, ConvolutionPlan seed, size_t count,
    const std::function<double(const ConvolutionPlan &)> &sketch) {
    seed.algorithm = Algorithm::winograd;
    const Contraction direct = make_contraction(problem, seed);

    std::vector<PricedConvolution> sketches;
    for (const int64_t depth : output_counts(direct.depth)) {
        for (const int64_t height : output_counts(direct.height)) {
            for (const int64_t width : output_counts(direct.width)) {
                seed.transform = {depth, height, width};
                const Contraction product = make_contraction(problem, seed);
                if (seed.transform != Patch{} && direct.reads_source() &&
                    (product.is_exact ? transforms_fit_16_bits(problem, product)
                                      : is_accurate_enough(product))) {
                    sketches.push_back({seed, sketch(seed)});
                }
            }
        }
    }
    std::erase_if(sketches, [](const PricedConvolution &one) { return std::isinf(one.cycles); });
    std::ranges::sort(sketches, {}, &PricedConvolution::cycles);
    std::vector<ConvolutionPlan> seeds(std::min(sketches.size(), count));
    std::ranges::transform(std::span(sketches).first(seeds.size()), seeds.begin(), &PricedConvolution::plan);
    return seeds;
}

std::vector<PricedConvolution> winograd_candidates(const Convolution &problem, const CpuMachine &machine,
                                                   const ConvolutionPlan &direct, size_t transforms,
                                                   double direct_cycles) {
    const auto planner = [&](const ConvolutionPlan &seed) {
        return WinogradPlanner(problem, machine, seed, direct_cycles);
    };
    const auto sketch = [&](const ConvolutionPlan &seed) { return planner(seed).sketch().cycles; };
    std::vector<PricedConvolution> candidates;
    for (const ConvolutionPlan &seed : promising_transforms(problem, direct, transforms, sketch)) {
        planner(seed).add_candidates(candidates);
    }
    return candidates;
}

}  // namespace tilewright
