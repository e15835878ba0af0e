#include "schedules/tiling/cpu/register_tile.h"

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cost/profiles.h"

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

}  // namespace

std::vector<RegisterTile> register_tiles(const Contraction &product, const ConvolutionPlan &seed,
                                         int64_t lanes, int64_t registers) {
    const int64_t positions = product.sums_positions
                                  ? product.depth.taps * product.window_taps() * product.source_channels
                                  : product.planes() * product.height.positions * product.width.positions;
    std::vector<RegisterTile> tiles;
    const auto add_tiles = [&](RegisterTile tile) {
        const int64_t fitting = (registers - tile.vectors() - 1) / tile.vectors();
        const int64_t most = tile.k_lanes > 1 ? most_lane_sums / tile.vectors() : most_tile_positions;
        const int64_t tallest = std::min({fitting, most, most_tile_positions, positions});
        for (tile.m = tallest; 2 * tile.m > tallest; --tile.m) {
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

// A WebAssembly engine issues all the loads of an unrolled loop first, and spills the tile to hold them.
void unroll_tile(ConvolutionPlan &plan, const Contraction &product, const CpuMachine &machine) {
    unroll_tile(plan, product);
    if (is_webassembly(machine) && plan.algorithm != Algorithm::depthwise) {
        plan.tile.channels = 1;
        plan.tile.unroll_columns = plan.tile.unroll_rows = false;
    }
}

}  // namespace tilewright
