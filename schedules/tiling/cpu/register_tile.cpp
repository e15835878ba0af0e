#include "schedules/tiling/cpu/register_tile.h"

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/profiles.h"
#include "schedules/tiling/plan/tactics.h"

namespace tilewright {
namespace {

constexpr int64_t narrowest_lanes = 4;
constexpr int64_t widest_tile_vectors = 4;
constexpr int64_t few_channels = 4;
constexpr int64_t most_tile_positions = 12;  // Each position may need an address register.
// Lanes that run along K are added up by instructions that can reach only 16 of AVX-512's registers, and LLVM
// then keeps the sums in those 16 throughout.
constexpr int64_t most_lane_sums = 16;
// This limit keeps the inner loop within the cache of decoded instructions.
constexpr int64_t longest_loop_multiplies = 192;
constexpr int64_t least_neon_rows = 5;

// Whether each row of the tile multiplies its vectors by a single value of the source.
bool broadcasts(const ConvolutionPlan &plan, const RegisterTile &tile) {
    return plan.algorithm != Algorithm::depthwise && tile.k_lanes == 1;
}

// A tile usually needs its sums, its vectors of weights, and one register for the source.
int64_t fitting_rows(const ConvolutionPlan &seed, int64_t vectors, const CpuMachine &machine) {
    // For WebAssembly LLVM may go through the tile by columns, and keep each row's value instead.
    if (is_webassembly(machine) && vectors > 1) {
        return machine.vector_registers / (vectors + 1);
    }
    if (is_neon(machine) && seed.algorithm != Algorithm::depthwise) {
        return rows_by_element(vectors, true, machine);  // Each row's source is used up at once.
    }
    // An integer product that is added by an instruction of its own needs a register to wait in. Machines
    // that have no fused multiply-add at all already count one less.
    const bool waits = seed.arithmetic.is_exact() && !machine.has_byte_dot() && machine.vector_bytes > 16;
    const bool needs_ones = waits && seed.arithmetic.multiplies_bytes();  // Their product widens its sums.
    return (machine.vector_registers - (waits ? 1 : 0) - (needs_ones ? 1 : 0) - vectors - 1) / vectors;
}

}  // namespace

int64_t rows_by_element(int64_t vectors, bool rows_are_neighbours, const CpuMachine &machine) {
    constexpr int64_t spare = 2;  // LLVM spills with fewer.
    const int64_t room = machine.vector_registers - spare - vectors;
    return std::max<int64_t>(rows_are_neighbours ? (room - 1) / vectors : room / (vectors + 1), 1);
}

std::vector<RegisterTile> register_tiles(const Contraction &product, const ConvolutionPlan &seed,
                                         int64_t lanes, const CpuMachine &machine) {
    const int64_t positions = product.sums_positions
                                  ? product.depth.taps * product.window_taps() * product.source_channels
                                  : product.planes() * product.height.positions * product.width.positions;
    std::vector<RegisterTile> tiles;
    const auto add_tiles = [&](RegisterTile tile) {
        const bool by_element = is_neon(machine) && broadcasts(seed, tile);
        const int64_t fitting = by_element ? rows_by_element(tile.vectors(), product.sums_positions, machine)
                                           : fitting_rows(seed, tile.vectors(), machine);
        const int64_t most =
            tile.k_lanes > 1 && !is_neon(machine) ? most_lane_sums / tile.vectors() : most_tile_positions;
        const int64_t tallest = std::min({fitting, most, most_tile_positions, positions});
        // A NEON core starts only one other instruction for every two multiplies, and loading the weights of
        // a shorter tile would take them all.
        const int64_t shortest =
            std::max(tallest / 2 + 1, by_element ? std::min(tallest, least_neon_rows) : 1);
        for (tile.m = tallest; tile.m >= shortest; --tile.m) {
            tiles.push_back(tile);
        }
    };
    // A tile that is wider than a tensor's channels would have to gather its lanes.
    const bool loads_lanes = seed.algorithm == Algorithm::depthwise || product.sums_positions;
    while (loads_lanes && lanes > product.n && lanes > narrowest_lanes) {
        lanes /= 2;
    }
    const int64_t most_vectors = loads_lanes ? greater(product.n / lanes, 1) : ceil_div(product.n, lanes);
    for (int64_t vectors = 1; vectors <= std::min(widest_tile_vectors, most_vectors); ++vectors) {
        add_tiles({.n = vectors * lanes, .lanes = lanes});
    }
    if (product.n < lanes && product.source_channels >= lanes && seed.algorithm != Algorithm::depthwise &&
        !product.sums_positions) {
        add_tiles({.n = even_size(product.n, widest_tile_vectors), .lanes = lanes, .k_lanes = lanes});
    }
    return tiles;
}

void unroll_tile(ConvolutionPlan &plan, const Contraction &product) {
    RegisterTile &tile = plan.tile;
    const int64_t most = longest_loop_multiplies / (tile.m * tile.vectors());
    const int64_t run = plan.channel_run / tile.k_lanes;
    // If no loop over K were left, LLVM would load a tile's source once for all the tiles along N, and spill
    // the tile to hold it.
    const bool is_all_of_k =
        plan.algorithm == Algorithm::direct && plan.block.k == plan.channel_run && run > few_channels;
    const int64_t longest_run = is_all_of_k ? std::min(most / 4, run / 2) : run <= most ? run : most / 4;
    tile.channels = step_down(longest_run, 1, [&](int64_t count) { return run % count == 0; });
    // With dot products, LLVM would load the next step's source early too, and spill the tile to make room.
    if (plan.arithmetic.packs_k()) {
        tile.channels = 1;
    }
    // If the windows of neighbouring positions overlap, LLVM keeps the values that they share, and spills the
    // tile to make room.
    const bool shares_taps = (product.width.taps - 1) * product.width.tap_step >= product.width.position_step;
    tile.unroll_columns = plan.algorithm == Algorithm::depthwise
                              ? product.width.taps <= most
                              : !shares_taps && run * product.width.taps <= 2 * most;
    // A depthwise row is too short to repay working out its address and masks.
    const int64_t longest = (plan.algorithm == Algorithm::depthwise ? 2 : 1) * longest_loop_multiplies;
    tile.unroll_rows =
        tile.unroll_columns && plan.block.k / tile.k_lanes <= longest / (tile.m * tile.vectors());
}

void unroll_tile(ConvolutionPlan &plan, const Contraction &product, const CpuMachine &machine) {
    unroll_tile(plan, product);
    // NEON takes one vector of the source at a time. Where that does not divide the run, the pass that loads
    // those vectors does the unrolling, since it can leave a remainder.
    if (is_neon(machine) && broadcasts(plan, plan.tile)) {
        const int64_t lanes = machine.f32_lanes();
        const int64_t run = plan.channel_run;
        plan.tile.channels = run < lanes ? run : run % lanes == 0 ? lanes : 1;
        plan.tile.unroll_columns = plan.tile.unroll_rows = false;
    }
    // Where its lanes run along K, a tile loads so much that the loop's counters need many steps to hide in.
    if (RegisterTile &tile = plan.tile; is_neon(machine) && tile.k_lanes > 1 && !plan.arithmetic.packs_k()) {
        const int64_t run = plan.channel_run / tile.k_lanes;
        const int64_t most = std::min(longest_loop_multiplies / (tile.m * tile.vectors()), run / 2);
        tile.channels =
            std::max(tile.channels, step_down(most, 1, [&](int64_t count) { return run % count == 0; }));
    }
    // With few registers, LLVM spills a whole depthwise window that it must widen, or that lies in a panel of
    // whole pixels.
    if (plan.algorithm == Algorithm::depthwise && machine.vector_registers <= 16 &&
        !product.source_is_planar && (plan.panel.source_k > 0 || product.source_element_bytes < f32_bytes)) {
        plan.tile.unroll_rows = false;
    }
    // For WebAssembly LLVM issues all the loads of an unrolled loop first, and the engine spills to hold
    // them. One row of a depthwise window is few enough.
    if (is_webassembly(machine)) {
        plan.tile.unroll_rows = false;
        if (plan.algorithm != Algorithm::depthwise) {
            plan.tile.channels = 1;
            plan.tile.unroll_columns = false;
        }
    }
}

// NEON has an address register for each position of any tile. But a transform of two vectors at a time would
// spill, since its constants cannot be operands in memory.
Plan with_neon_tactics(const Problem &problem, const Plan &usual) {
    Plan plan = with_tactics(problem, usual);
    if (auto *convolution = std::get_if<ConvolutionPlan>(&plan);
        convolution != nullptr && convolution->tactics) {
        convolution->tactics->unroll_across_rows |= broadcasts(*convolution, convolution->tile);
        convolution->tactics->transform_two_vectors = false;
    } else if (auto *gradient = std::get_if<WeightGradientPlan>(&plan);
               gradient != nullptr && gradient->tactics) {
        gradient->tactics->transform_two_vectors = false;
    }
    return plan;
}

}  // namespace tilewright
