#include "schedules/tiling/cpu/cpu_planner.h"

#include <cmath>
#include <list>

#include "problem/dynamic.h"
#include "problem/nan_flow.h"
#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/cpu/attention_planner.h"
#include "schedules/tiling/cpu/patch_search.h"
#include "schedules/tiling/cpu/recurrent_planner.h"
#include "schedules/tiling/cpu/register_tile.h"
#include "schedules/tiling/cpu/streaming_planner.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/geometry.h"
#include "schedules/tiling/plan/guard_geometry.h"
#include "schedules/tiling/plan/k_packing.h"
#include "schedules/tiling/plan/merged_rows.h"

namespace tilewright {
namespace {

// Plans the other levels around one algorithm and one register tile.
class TilePlanner {
public:
    TilePlanner(const Convolution &problem, const CpuMachine &machine, const ConvolutionPlan &seed)
        : problem_(problem), machine_(machine), product_(make_contraction(problem, seed)), plan_(seed) {}

    PricedConvolution plan() {
        cut_k();
        PricedConvolution best;
        for (const bool in_place : in_place_choices()) {
            plan_.panel.source_k = in_place ? 0 : plan_.block.k;
            unroll_tile(plan_, product_, machine_);
            best.consider(cut_from(base_block(square_side())));
            // A depthwise product reuses nothing along N, so a square block gains it nothing. It does best
            // with long runs of memory, which are whole pixels, or else many rows of a few channels.
            if (is_depthwise()) {
                best.consider(
                    cut_from(base_block(product_.source_is_planar ? block_area() / tile().n : tile().m)));
            }
        }
        return best;
    }

private:
    bool is_depthwise() const { return plan_.algorithm == Algorithm::depthwise; }
    Sides tile() const { return {plan_.tile.m, plan_.tile.n}; }
    Sides whole() const {
        return {round_up(product_.planes() * product_.height.positions * product_.width.positions, tile().m),
                round_up(product_.n, tile().n)};
    }
    Sides shrink_unit(Sides block) const {
        constexpr int64_t stages = 24;
        return {share_of(block.m, stages, tile().m), tile().n};
    }

    std::vector<bool> in_place_choices() const {
        return !may_read_in_place(problem_, product_, plan_) ? std::vector{false}
               : product_.has_disjoint_windows()             ? std::vector{true}
                                                             : std::vector{false, true};
    }

    // A stretch of K is as long as keeps one tile's weights in a quarter of L2. They stream from there as
    // fast as from L1, and with longer stretches the sums go to memory less often. A stretch is whole
    // windows, of some of the channels or of several depth taps.
    void cut_k() {
        // Where windows do not overlap, each position needs a whole stretch of its own source. Enough
        // positions must then fit in half of L2.
        constexpr int64_t least_positions = 64;
        const int64_t unshared = product_.has_disjoint_windows() ? least_positions / 2 : 0;
        const int64_t capacity = machine_.l2_bytes / 4 / f32_bytes / std::max(plan_.tile.width(), unshared);
        const int64_t channels = round_up(product_.source_channels, plan_.tile.k_lanes);
        const int64_t window = product_.window_taps();
        const int64_t most = side_within(capacity, window, plan_.tile.lanes);
        int64_t &run = plan_.channel_run;
        if (is_depthwise()) {
            run = 1;
        } else if (channels <= most) {
            run = channels;
        } else {
            // Take the fewest runs that divide the channels evenly, unless that makes many more of them.
            const auto waste = [&](int64_t size) { return round_up(channels, size) - channels; };
            run = step_down(most, 1, [&](int64_t size) {
                return 2 * size < most || (waste(size) == 0 && (size % plan_.tile.lanes == 0 ||
                                                                channels % plan_.tile.lanes != 0));
            });
            run = waste(run) == 0 ? Size(run) : even_size(channels, most, plan_.tile.k_lanes);
        }
        const int64_t chunks = product_.depth.taps * ceil_div(channels, run);
        const int64_t chunks_per_stretch = step_down(std::min(chunks, capacity / (window * run)), 1,
                                                     [&](int64_t count) { return chunks % count == 0; });
        plan_.block.k = chunks_per_stretch * window * run;
    }

    // A square block does the most arithmetic for the bytes that it fetches.
    int64_t block_area() const { return machine_.l2_bytes / 2 / f32_bytes; }
    int64_t square_side() const { return static_cast<int64_t>(std::sqrt(static_cast<double>(block_area()))); }

    // Where the problem is narrower than the block on one side, the other grows into the space.
    Sides base_block(int64_t positions) const {
        const int64_t area = block_area();
        const int64_t m = lesser(whole().m, side_within(positions, 1, tile().m));
        const int64_t n = even_size(whole().n, side_within(area, m, tile().n), tile().n);
        return {lesser(whole().m, side_within(area, n, tile().m)), n};
    }

    // Shrinking takes from the larger side of the block. But with a long K, a position costs far more scratch
    // than a channel does, so we also try keeping N at half of its size, and at all of it.
    PricedConvolution cut_from(Sides base) const {
        const auto fits = [&](Sides sides) { return fits_l2(sides); };
        PricedConvolution best;
        for (const int64_t least_n : {tile().n, round_up(base.n / 2, tile().n), base.n}) {
            const Sides block =
                fits(base) ? base : shrink_until_legal(base, {tile().m, least_n}, shrink_unit(base), fits);
            if (least_n == tile().n || (block.m < base.m && fits(block))) {
                best.consider(sharing_its_panel(split_among_cores(block)));
            }
        }
        return best;
    }

    ConvolutionPlan with_task(Patch patch, int64_t n) const {
        ConvolutionPlan plan = plan_;
        plan.task.patch = patch;
        plan.block.m = plan.panel.m = round_up(patch.positions(), tile().m);
        plan.block.n = plan.panel.n = plan.task.n = n;
        // Tiles that advance along N read and write the tensors in order, but each row of them reads all of
        // the block's weights again, and cannot prefetch weights that outgrow L2.
        const bool weights_stay =
            f32_bytes * plan.block.k * n <= 2 * machine_.l1_bytes &&
            f32_bytes * plan.block.k * product_.n * product_.phases() <= machine_.l2_bytes;
        plan.block.order = weights_stay || is_depthwise() ? Order::n_first : Order::m_first;
        return plan;
    }

    PricedConvolution priced(const ConvolutionPlan &plan) const {
        return priced_with_prefetching({product_, plan}, machine_);
    }

    // Finds the cheapest patch for a task of at most `block.m` positions.
    PricedConvolution shaped(Sides block) const {
        const int64_t n = even_size(whole().n, block.n, tile().n);
        const bool is_staged = plan_.panel.source_k > 0;
        PricedConvolution best;
        for (const Patch &patch : candidate_patches(product_, block.m, tile().m, is_staged)) {
            // A source that is read in place has no zeros to multiply, so the depth taps that meet padding
            // must be skipped. Only a patch of one plane can do that.
            if (patch.planes == 1 || is_staged || !product_.depth.reads_padding) {
                best.consider(priced(with_task(patch, n)));
            }
        }
        return best;
    }

    // A fifth of L2 is left for the data that only passes through it.
    bool fits_l2(const ConvolutionPlan &plan) const {
        return Geometry(product_, plan).working_bytes() <= machine_.l2_bytes * 4 / 5;
    }
    bool fits_l2(Sides block) const { return fits_l2(shaped(block).plan); }

    // Cuts the block further, along M or N, while that lets the last core finish sooner.
    PricedConvolution split_among_cores(Sides block) const {
        PricedConvolution best = shaped(block);
        // Smaller tasks may also pay by keeping more in the caches, so even one core tries a few.
        const int64_t most_parts = 4 * std::max<int64_t>(machine_.cores, 3);
        for (int64_t m_parts = 1; m_parts <= most_parts; m_parts += 1 + m_parts / 3) {
            for (int64_t n_parts = 1; m_parts * n_parts <= most_parts; n_parts += 1 + n_parts / 3) {
                const PricedConvolution split =
                    shaped({share_of(block.m, m_parts, tile().m), share_of(block.n, n_parts, tile().n)});
                if (fits_l2(split.plan)) {
                    best.consider(in_narrower_blocks(split));
                }
            }
        }
        return best;
    }

    // A depthwise task may go through its patch once for each run of channels, so that L1 keeps their
    // windows.
    PricedConvolution in_narrower_blocks(PricedConvolution best) const {
        ConvolutionPlan plan = best.plan;
        const bool may_gain = is_depthwise() && !product_.source_is_planar && !product_.result_is_planar;
        const int64_t narrowest = std::max(2 * line_floats, tile().n);
        for (int64_t parts = 2; may_gain && plan.block.n > narrowest; parts += parts / 2) {
            plan.block.n = share_of(plan.task.n, parts, tile().n);
            plan.panel.n = round_up(plan.task.n, plan.block.n);
            best.consider(priced(plan));
        }
        return best;
    }

    // A panel that holds all of K can serve several blocks along N, and is then staged once for them all.
    // A source that is read in place gains likewise, if it would otherwise come from memory for each block.
    PricedConvolution sharing_its_panel(PricedConvolution best) const {
        ConvolutionPlan plan = best.plan;
        if (is_depthwise() || std::isinf(best.cycles) ||
            (plan.panel.source_k > 0 ? plan.panel.source_k < Geometry(product_, plan).k
                                     : source_bytes(product_) <= costs_of(machine_).shared_cache_bytes)) {
            return best;
        }
        const int64_t blocks = ceil_div(product_.n, plan.block.n);
        for (int64_t parts = 1; parts < blocks; parts *= 2) {
            plan.task.n = plan.panel.n = plan.block.n * ceil_div(blocks, parts);
            best.consider(priced(plan));
        }
        return best;
    }

    const Convolution &problem_;
    const CpuMachine &machine_;
    Contraction product_;
    ConvolutionPlan plan_;
};

// Lists those that give each channel an element of its own, as a depthwise product does.
std::vector<Arithmetic> unpacked_arithmetics(const Convolution &problem) {
    return !problem.is_quantised() ? std::vector{f32_multiply_add}
           : sums_fit_f32(problem) ? std::vector{f32_multiply_add, i32_multiply_add}
                                   : std::vector{i32_multiply_add};
}

// Winograd and bf16's dot products mark with NaN the outputs that their fallback must compute again.
std::vector<Arithmetic> direct_arithmetics(const Convolution &problem, const CpuMachine &machine) {
    std::vector all = unpacked_arithmetics(problem);
    if (!problem.is_quantised()) {
        if (machine.bf16_dot != 0 && keeps_nan(problem.fusion.chain) && can_pack_bf16(problem)) {
            all.push_back(bf16_dot_product);
        }
        return all;
    }
    // Pairs never lose to single integers, if the channels make whole ones.
    if (make_contraction(problem).source_channels % 2 == 0) {
        all.pop_back();
    }
    all.push_back(i16_dot_product);
    if (machine.has_byte_dot() && weights_fit_bytes(problem)) {
        all.push_back(machine.u8_dot != 0 ? u8_dot_product : i8_dot_product);
    } else if (is_avx2(machine) && pairs_fit_16_bits(problem)) {
        all.push_back(u8_dot_product);
    }
    return all;
}

std::vector<PricedConvolution> contraction_candidates(const Convolution &problem, const CpuMachine &machine,
                                                      size_t transforms) {
    std::vector<ConvolutionPlan> seeds;
    for (const Arithmetic &arithmetic : direct_arithmetics(problem, machine)) {
        seeds.emplace_back().arithmetic = arithmetic;
        if (can_put_phases_in_n(problem)) {
            seeds.emplace_back().arithmetic = arithmetic;
            seeds.back().has_phases_in_n = true;
        }
    }
    for (const Arithmetic &arithmetic : unpacked_arithmetics(problem)) {
        if (problem.groups > 1) {
            seeds.emplace_back().algorithm = Algorithm::depthwise;
            seeds.back().arithmetic = arithmetic;
        }
    }
    const bool may_round =
        !problem.is_quantised() && problem.math == Math::fast && keeps_nan(problem.fusion.chain);
    std::vector<PricedConvolution> candidates;
    for (const ConvolutionPlan &seed : seeds) {
        double least_cycles = std::numeric_limits<double>::max();
        for (const RegisterTile &tile :
             register_tiles(make_contraction(problem, seed), seed, machine.f32_lanes(), machine)) {
            ConvolutionPlan tiled = seed;
            tiled.tile = tile;
            candidates.push_back(TilePlanner(problem, machine, tiled).plan());
            least_cycles = std::min(least_cycles, candidates.back().cycles);
        }
        if (seed.algorithm == Algorithm::direct &&
            (seed.arithmetic == i16_dot_product || (seed.arithmetic == f32_multiply_add && may_round))) {
            std::ranges::copy(winograd_candidates(problem, machine, seed, transforms, least_cycles),
                              std::back_inserter(candidates));
        }
    }
    return candidates;
}

// Runs `search` on the problem's typical sizes, with and without merged rows, and sorts what it finds.
template <typename Search>
std::vector<PricedPlan> ranked_candidates(const Convolution &problem, const CpuMachine &machine,
                                          const Search &search) {
    const Convolution typical_problem = planned_as(problem);
    auto found = search(typical_problem);
    if (can_merge_rows(typical_problem)) {
        for (auto &merged : search(with_merged_rows(typical_problem))) {
            merged.plan.merge_rows = true;
            merged.cycles *= costs_of(machine).merged_rows_factor;
            found.push_back(merged);
        }
    }
    std::list<PricedPlan> candidates;
    for (const auto &[plan, cycles] : found) {
        if (std::isinf(cycles)) {
            continue;
        }
        const auto fitted = problem.is_dynamic() ? fitted_to_dynamic_sizes(problem, plan) : plan;
        if (!problem.is_dynamic() || is_accepted([&] { check_dynamic_plan(problem, fitted); })) {
            candidates.push_back({is_neon(machine) ? with_neon_tactics(problem, fitted) : fitted, cycles});
        }
    }
    // A stencil gets direct sums, so its Winograd plans are only for those who ask for them by name.
    const bool sums_directly = surely(is_stencil(make_contraction(problem)));
    const auto rank = [&](const PricedPlan &one) {
        return std::pair(sums_directly && one.plan.is_winograd(), one.cycles);
    };
    candidates.sort([&](const PricedPlan &a, const PricedPlan &b) { return rank(a) < rank(b); });
    return {candidates.begin(), candidates.end()};
}

std::vector<PricedPlan> candidates_for(const Convolution &problem, const CpuMachine &machine,
                                       size_t transforms) {
    if (problem.is_weight_gradient()) {
        return ranked_candidates(problem, machine, [&](const Convolution &sized) {
            return weight_gradient_candidates(sized, machine, transforms);
        });
    }
    return ranked_candidates(problem, machine, [&](const Convolution &sized) {
        return contraction_candidates(sized, machine, transforms);
    });
}

SequentialPlan cpu_plan(const Sequential & /*problem*/, const CpuMachine & /*machine*/) {
    return {};
}

// Any other op has one plan, which is not priced.
template <typename Kind>
std::vector<PricedPlan> candidates_for(const Kind &problem, const CpuMachine &machine,
                                       size_t /*transforms*/) {
    return {{cpu_plan(planned_as(problem), machine), 0}};
}

}  // namespace

// A source that is already what a panel would hold can be read where it lies. A depthwise product uses each
// value so few times that masking its padding, and widening it, may cost less than a copy. Arm's
// sdot loads four elements at once only from a panel, where they are words.
bool may_read_in_place(const Convolution &problem, const Contraction &product, const ConvolutionPlan &plan) {
    const bool widens = plan.algorithm == Algorithm::depthwise;
    return (problem.dtype == plan.arithmetic.operand || widens) && !may_be(product.spare_channels) &&
           plan.arithmetic != i8_dot_product && !problem.fusion.changes_input() &&
           problem.math != Math::hf32 && problem.layout_of_source() == Layout::channels_last &&
           plan.algorithm != Algorithm::winograd && product.source_channels % plan.channel_run == 0 &&
           (plan.algorithm == Algorithm::depthwise ? product.source_channels == 1 && product.n >= plan.tile.n
                                                   : product.has_disjoint_windows());
}

// Weights that do not stay in L2 stall the first tile that reads them, unless the tiles before have fetched
// them. A block of very few positions has no loads to spare for that.
PricedConvolution priced_with_prefetching(Geometry geometry, const CpuMachine &machine) {
    constexpr int64_t least_positions = 4;
    ConvolutionPlan::Block &block = geometry.plan.block;
    const int64_t room_bytes =
        machine.cold_weights != 0
            ? machine.l1_bytes
            : std::min(machine.l2_bytes / 2, machine.l2_bytes - geometry.scratch_bytes());
    block.prefetch = block.order == Order::m_first && block.m >= least_positions &&
                     !geometry.is_depthwise() && f32_bytes * geometry.packed_elements() > room_bytes;
    // A result of bytes takes many stores to fill a line, and each would fetch it.
    const bool stores_bytes = geometry.product.result_element_bytes == 1;
    const bool is_large =
        geometry.product.result_elements() > machine.l2_bytes / (stores_bytes ? 1 : f32_bytes);
    block.prefetch_result = !geometry.is_depthwise() && is_large && !stores_bytes;
    // The hardware foresees a dense source, until it comes from memory. It never foresees a group's channels.
    const double foreseen_bytes = geometry.product.sets.is(1) ? costs_of(machine).shared_cache_bytes
                                                              : static_cast<double>(machine.l2_bytes);
    block.prefetch_tensors =
        geometry.is_winograd() ? is_large : source_bytes(geometry.product) > foreseen_bytes;
    return {geometry.plan, estimated_cycles(geometry, machine)};
}

std::vector<PricedPlan> cpu_candidates(const Problem &problem, const CpuMachine &machine, size_t transforms) {
    return std::visit([&](const auto &op) { return candidates_for(op, machine, transforms); }, problem);
}

}  // namespace tilewright
