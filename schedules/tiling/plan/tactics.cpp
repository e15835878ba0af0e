#include "schedules/tiling/plan/tactics.h"

#include "schedules/tiling/plan/plan.h"

namespace tilewright {
namespace {

// Testing each column of taps pays only if the window is so wide that whole tiles lie over the padding.
bool window_outspans_two_tiles(const Geometry &geometry) {
    const ProductAxis &width = geometry.product.width;
    return surely(at_most(2 * geometry.plan.tile.m, (width.taps - 1) * width.tap_step));
}

// Where a tile may cross rows, each position has an address of its own. Once those run short of registers,
// LLVM loads all of a position's unrolled channels together, and spills the tile to hold them. A large tile
// is the likelier to spill, and has the less to gain.
bool has_registers_to_unroll(const Geometry &geometry) {
    constexpr int64_t address_registers = 6;
    constexpr int64_t most_vectors = 18;
    const RegisterTile &tile = geometry.plan.tile;
    return tile.m <= address_registers && tile.m * tile.vectors() <= most_vectors &&
           !geometry.product.is_dynamic;
}

// Transposing takes every column that a patch spans, which is wasteful if its windows read only a few of
// them.
bool reads_most_of_its_columns(const Geometry &geometry) {
    constexpr int64_t most_columns_per_use = 4;
    return !geometry.product.source_is_planar || geometry.product.is_dynamic ||
           geometry.columns_reached() <=
               most_columns_per_use * geometry.columns.extent * geometry.product.width.points();
}

// The points of a Winograd tile lie far apart, and evict each other from L1. So vectors that share a cache
// line are best transformed together.
bool two_vectors_share_a_line(const Geometry &geometry) {
    return 2 * geometry.plan.tile.lanes <= line_floats;
}

}  // namespace

ConvolutionPlan::Tactics usual_tactics(const Geometry &geometry) {
    return {.skip_padded_columns = window_outspans_two_tiles(geometry),
            .unroll_across_rows = has_registers_to_unroll(geometry),
            .transpose_source = reads_most_of_its_columns(geometry),
            .transform_two_vectors = two_vectors_share_a_line(geometry)};
}

// Tiles stay in their runs if the rows that they then compute twice are at most an eighth of a run.
WeightGradientPlan::Tactics usual_tactics(const GradientGeometry &geometry) {
    const Size run = geometry.forward.channel_run;
    return {.transpose_source = reads_most_of_its_columns(geometry.forward),
            .transform_two_vectors = two_vectors_share_a_line(geometry.forward),
            .keep_tiles_in_runs = run.is_known() && 8 * round_up(run, geometry.plan.tile.k) <= 9 * run};
}

Plan with_tactics(const Problem &problem, Plan plan) {
    if (auto *convolution = std::get_if<ConvolutionPlan>(&plan)) {
        convolution->tactics =
            Geometry(make_contraction(problem.get<Convolution>(), *convolution), *convolution).tactics;
    } else if (auto *gradient = std::get_if<WeightGradientPlan>(&plan)) {
        gradient->tactics =
            GradientGeometry(make_contraction(problem.get<Convolution>(), *gradient), *gradient).tactics;
    }
    return plan;
}

}  // namespace tilewright
