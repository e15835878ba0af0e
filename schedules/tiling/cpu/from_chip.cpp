#include "schedules/tiling/cpu/from_chip.h"

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/cost.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/cpu/register_tile.h"

namespace tilewright::ascend {
namespace {

// The chip counts K in runs of C0 channels, even if the problem has fewer channels than that.
void clamp_k(ConvolutionPlan &plan, const ConvolutionPlan &chip, const Contraction &product) {
    plan.channel_run = std::min<int64_t>(chip.channel_run, product.source_channels);
    const int64_t k =
        product.depth.taps * product.window_taps() * round_up(product.source_channels, plan.channel_run);
    const auto clamped = [&](int64_t chip_k) {
        return std::min(chip_k / chip.channel_run * plan.channel_run, k);
    };
    plan.block.k = clamped(chip.block.k);
    plan.panel.source_k = clamped(chip.panel.source_k);
    plan.panel.weight_k = clamped(chip.panel.weight_k);
}

void clamp_m_and_n(ConvolutionPlan &plan, const ConvolutionPlan &chip, const Contraction &product) {
    Patch &patch = plan.task.patch;
    patch.columns = std::min<int64_t>(patch.columns, product.width.positions);
    const bool whole_rows = chip.task.patch.columns == product.width.result_extent;
    patch.rows =
        std::min<int64_t>(whole_rows ? ceil_div(chip.task.patch.positions(), patch.columns) : patch.rows,
                          product.height.positions);
    plan.task.n = std::min<int64_t>(plan.task.n, round_up(product.n, plan.tile.n));

    plan.block.m = std::min(plan.block.m, round_up(patch.positions(), plan.tile.m));
    plan.block.n = std::min(plan.block.n, plan.task.n);
    plan.panel.m = round_up(std::min(plan.panel.m, patch.positions()), plan.block.m);
    plan.panel.n = round_up(std::min(plan.panel.n, plan.task.n), plan.block.n);
}

ConvolutionPlan contraction_on_cpu(const Convolution &problem, const ConvolutionPlan &chip,
                                   const CpuMachine &machine) {
    ConvolutionPlan seed = chip;
    if (problem.groups > 1 && problem.weight[0] == problem.groups && problem.weight[1] == 1) {
        // The chip, too, puts one depthwise group in each column of the cube.
        seed.algorithm = Algorithm::depthwise;
        seed.panel.order = Order::m_first;
    }
    const Contraction product = make_contraction(problem, seed);
    clamp_k(seed, chip, product);

    // The sides of the chip's blocks are multiples of 8, so narrower vectors may be needed. As a last resort,
    // a scalar tile divides any block.
    std::vector<RegisterTile> tiles = {{}};
    for (int64_t lanes = machine.f32_lanes(); lanes >= std::min<int64_t>(8, machine.f32_lanes());
         lanes /= 2) {
        tiles.push_back({.n = lanes, .lanes = lanes});
        std::ranges::copy(register_tiles(product, seed, lanes, machine), std::back_inserter(tiles));
    }
    PricedConvolution cheapest;
    for (const RegisterTile &tile : tiles) {
        ConvolutionPlan plan = seed;
        plan.tile = tile;
        clamp_m_and_n(plan, chip, product);
        if (plan.block.m % tile.m == 0 && plan.block.n % tile.n == 0 && plan.task.n % tile.n == 0 &&
            plan.channel_run % tile.k_lanes == 0) {
            unroll_tile(plan, product, machine);
            cheapest.consider({plan, estimated_cycles(Geometry(product, plan), machine)});
        }
    }
    return cheapest.plan;
}

}  // namespace

Plan plan_on_cpu(const Problem &problem, const ChipPlan &chip, const CpuMachine &machine) {
    if (const auto *convolution = problem.as<Convolution>()) {
        return contraction_on_cpu(*convolution, std::get<ConvolutionPlan>(chip.plan), machine);
    }
    const auto &pad = problem.get<Pad>();
    const int64_t channels = pad.layout == Layout::channels_last ? pad.input[1] : 1;
    return plan_pad_in_blocks(pad, machine, std::get<PadPlan>(chip.plan).block.positions() * channels);
}

}  // namespace tilewright::ascend
