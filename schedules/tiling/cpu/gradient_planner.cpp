// A weight gradient's task stages both operands for every patch, so the wider its block of the weights, the
// less it stages for each multiplication. But its sums and its panels must share L2.
#include <algorithm>

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/patch_search.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/plan/gaps.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {
namespace {

// A tile reads a few channels of each pixel, and pixels further apart would crowd into a few sets of L1.
constexpr int64_t longest_run = 64;
constexpr int64_t widest_task_n = 256;

// Returns up to `count` sizes, none above `most`, that cut `extent` evenly into 1, 2, 3, 4, 6, 9... parts. It
// returns at least one.
std::vector<int64_t> even_sizes(int64_t extent, int64_t most, int64_t unit, size_t count) {
    std::vector<int64_t> sizes;
    for (int64_t parts = ceil_div(extent, side_within(most, 1, unit));
         sizes.empty() || (sizes.size() < count && sizes.back() > unit);
         parts += std::max<int64_t>(parts / 2, 1)) {
        if (const int64_t size = share_of(extent, parts, unit); sizes.empty() || size < sizes.back()) {
            sizes.push_back(size);
        }
    }
    return sizes;
}

class GradientPlanner {
public:
    GradientPlanner(const Convolution &problem, const CpuMachine &machine, const ConvolutionPlan &seed)
        : problem_(problem), machine_(machine), product_(make_contraction(problem, seed)), seed_(seed) {}

    // Prices the plan with one typical tile and patch, which is enough to rank transforms.
    double sketch() const {
        const auto balance = [&](const WeightGradientPlan::Tile &tile) {
            return std::pair(product_.n % tile.n == 0, tile.k * tile.vectors());
        };
        return with_tile(std::ranges::max(all_tiles(), {}, balance), {32}).cycles;
    }

    void add_candidates(std::vector<PricedGradient> &candidates) const {
        for (const WeightGradientPlan::Tile &tile : all_tiles()) {
            candidates.push_back(seed_.algorithm == Algorithm::winograd
                                     ? with_tile(tile, {16, 32, 64, longest_transformed_sum})
                                     : with_tile(tile, {16, 64, 128, 256, 1024}));
        }
    }

private:
    std::vector<WeightGradientPlan::Tile> all_tiles() const {
        std::vector<WeightGradientPlan::Tile> tiles;
        for (const auto &tile : register_tiles(product_, seed_, machine_.f32_lanes(), machine_)) {
            tiles.push_back({.k = tile.m, .n = tile.n, .lanes = tile.lanes});
        }
        return tiles;
    }

    // Lists the ways to cut K among tasks. Each is the length of a channel run, and the number of chunks (see
    // geometry.h) in a task.
    std::vector<std::pair<int64_t, int64_t>> row_choices() const {
        const int64_t channels = product_.source_channels;
        const int64_t longest = seed_.algorithm == Algorithm::depthwise ? 1 : longest_run;
        const int64_t unit =
            channels % machine_.f32_lanes() == 0 ? std::min(machine_.f32_lanes(), longest) : 1;
        std::vector<int64_t> runs = even_sizes(channels, longest, unit, 3);
        // A run that does not divide the channels multiplies some of them twice.
        const int64_t whole_run = unit * step_down(longest / unit, 1, [&](int64_t units) {
                                      return channels % (units * unit) == 0;
                                  });
        if (2 * whole_run >= longest && std::ranges::find(runs, whole_run) == runs.end()) {
            runs.push_back(whole_run);
        }
        std::vector<std::pair<int64_t, int64_t>> choices;
        for (const int64_t run : runs) {
            const int64_t chunks = product_.depth.taps * ceil_div(channels, run);
            const bool may_join = run == runs.front() || run == whole_run;
            for (const int64_t count : divisors(chunks)) {
                if (count == 1 || (may_join && count * run <= 8 * longest_run)) {
                    choices.emplace_back(run, count);
                }
            }
        }
        return choices;
    }

    // Masking the padding is only cheap if each row of the tile is the same tap in every tile. The tiles of a
    // dense product each read all of the patch's pixels again, so those must be few.
    bool reads_in_place(const WeightGradientPlan &plan, int64_t positions) const {
        constexpr int64_t most_positions = 128;
        const int64_t pixel = product_.groups * greater(product_.source_channels, product_.result_channels);
        return may_read_in_place(problem_, product_, staging_plan(plan)) &&
               (plan.algorithm == Algorithm::depthwise
                    ? product_.result_channels == 1 && plan.tile.k == plan.task.k &&
                          !window_crowds_l1(product_, plan.tile.lanes)
                    : positions <= most_positions && pixel < 4 * longest_run && product_.n >= plan.tile.n &&
                          !product_.depth.reads_padding);
    }

    // For each size of patch, this first chooses the task's K and N, using the fullest patch of that size. It
    // then chooses the patch's shape for that task.
    PricedGradient with_tile(const WeightGradientPlan::Tile &tile,
                             std::initializer_list<int64_t> patch_sizes) const {
        PricedGradient cheapest;
        for (const int64_t positions : patch_sizes) {
            const std::vector<Patch> patches = candidate_patches(product_, positions, 1, true);
            PricedGradient block;
            for (const auto &[run, chunks] : row_choices()) {
                for (const int64_t n : even_sizes(product_.n, widest_task_n, tile.n, 5)) {
                    WeightGradientPlan plan;
                    plan.algorithm = seed_.algorithm;
                    plan.transform = seed_.transform;
                    plan.tile = tile;
                    plan.channel_run = run;
                    plan.task.k = chunks * product_.window_taps() * run;
                    plan.task.n = n;
                    for (const bool is_staged : {true, false}) {
                        plan.panel.is_staged = is_staged;
                        if (is_staged || reads_in_place(plan, positions)) {
                            block.consider(
                                split_among_cores(plan, std::ranges::max(patches, {}, &Patch::positions)));
                        }
                    }
                }
            }
            for (const Patch &patch : patches) {
                cheapest.consider(split_among_cores(block.plan, patch));
            }
        }
        return cheapest;
    }

    // A prefetch takes all of a group's channels, so the task must use most of them.
    bool repays_prefetching(const WeightGradientPlan &plan) const {
        const Size used = plan.task.k / product_.window_taps() + plan.task.n;
        const Size channels = product_.depth.taps * product_.source_channels + product_.result_channels;
        return plan.algorithm != Algorithm::depthwise && 2 * used >= channels &&
               f32_bytes * product_.result_elements() > machine_.l2_bytes;
    }

    // The positions are split only as far as it takes to give each core an equal share.
    PricedGradient split_among_cores(WeightGradientPlan plan, const Patch &patch) const {
        // A plan with too much scratch is penalised and not dropped, in case none fits.
        constexpr double oversize_penalty = 1e3;
        plan.panel.patch = patch;
        plan.task.parts = 1;
        plan.panel.prefetch = repays_prefetching(plan);
        const GradientGeometry whole(product_, plan);
        const auto priced = [&](const GradientGeometry &geometry) {
            const double excess =
                static_cast<double>(wanted_scratch_bytes(geometry)) / most_planned_scratch_bytes;
            return PricedGradient{geometry.plan, estimated_cycles(geometry, machine_) *
                                                     (excess > 1 ? oversize_penalty * excess : 1)};
        };
        PricedGradient cheapest = priced(whole);
        for (const int64_t tasks_per_core : {1, 4}) {
            plan.task.parts = lesser(ceil_div(tasks_per_core * machine_.cores, whole.tasks()),
                                     whole.forward.patches.positions());
            if (plan.task.parts > 1) {
                cheapest.consider(priced({product_, plan}));
            }
        }
        return cheapest;
    }

    const Convolution &problem_;
    const CpuMachine &machine_;
    Contraction product_;
    ConvolutionPlan seed_;  // It gives the algorithm and the transform.
};

}  // namespace

std::vector<PricedGradient> weight_gradient_candidates(const Convolution &problem, const CpuMachine &machine,
                                                       size_t transforms) {
    // One channel past the guard's ratio sends the whole call to direct sums, and real ones reach 5.
    constexpr double least_ratio = 8;
    const auto sketch = [&](const ConvolutionPlan &seed) {
        return most_tile_ratio(make_contraction(problem, seed)) < least_ratio
                   ? std::numeric_limits<double>::infinity()
                   : GradientPlanner(problem, machine, seed).sketch();
    };
    std::vector<ConvolutionPlan> seeds = problem.math == Math::fast
                                             ? promising_transforms(problem, {}, transforms, sketch)
                                             : std::vector<ConvolutionPlan>{};
    seeds.emplace_back().algorithm = Algorithm::direct;
    if (problem.groups > 1) {
        seeds.emplace_back().algorithm = Algorithm::depthwise;
    }

    std::vector<PricedGradient> candidates;
    for (const ConvolutionPlan &seed : seeds) {
        GradientPlanner(problem, machine, seed).add_candidates(candidates);
    }
    return candidates;
}

}  // namespace tilewright
