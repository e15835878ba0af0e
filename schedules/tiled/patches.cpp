#include "schedules/tiled/patches.h"

#include <tuple>

#include "schedules/tiled/stages.h"

namespace tilewright {

using Halide::Expr;

namespace {

// Divides an index within a patch, which is below `end`. A divisor that is only known at run time is replaced
// by a multiplication, which is exact for such small numbers.
std::pair<Expr, Expr> quotient_and_remainder(const Expr &value, Size divisor, Size end) {
    if (divisor.is_known()) {
        return {value / i32(divisor), value % i32(divisor)};
    }
    constexpr int64_t scale = most_fitted_positions * most_fitted_positions;
    const Expr quotient =
        Halide::cast<int>(Halide::cast<int64_t>(value) * i32(ceil_div(scale, divisor)) / i32(scale));
    return {unsafe_promise_clamped(quotient, 0, i32(ceil_div(end, divisor)) - 1),
            unsafe_promise_clamped(value - quotient * i32(divisor), 0, i32(divisor) - 1)};
}

}  // namespace

Position patch_origin(const Geometry &geometry, const Expr &patch) {
    const SizedPatch &count = geometry.patches;
    const SizedPatch &size = geometry.patch;
    return {patch / i32(count.columns * count.rows) % i32(count.planes) * i32(size.planes),
            patch / i32(count.columns) % i32(count.rows) * i32(size.rows),
            patch % i32(count.columns) * i32(size.columns)};
}

Position in_patch(const Geometry &geometry, const Expr &m, const Expr &m_tile) {
    const SizedPatch &size = geometry.patch;
    const int tile = i32(geometry.plan.tile.m);
    Position position;
    if (geometry.tiles_stay_in_rows) {
        // Written this way, Halide can see that a tile's positions are a constant distance apart.
        const auto [row, in_row] =
            quotient_and_remainder(m_tile, ceil_div(size.columns, tile), geometry.m_tiles);
        position = {{}, row, in_row * tile + m};
    } else {
        const Expr flat = min(m_tile * tile + m, i32(size.positions()) - 1);
        std::tie(position.row, position.column) =
            quotient_and_remainder(flat, size.columns, size.positions());
    }
    position.plane = geometry.is_stacked()
                         ? quotient_and_remainder(position.row, size.rows, size.planes * size.rows).first
                         : 0;
    return position;
}

std::pair<Expr, Expr> in_tiles(const Geometry &geometry, const Expr &column, const Expr &row) {
    const int tile = i32(geometry.plan.tile.m);
    if (geometry.tiles_stay_in_rows) {
        return {column % tile, row * i32(ceil_div(geometry.patch.columns, tile)) + column / tile};
    }
    const Expr flat = row * i32(geometry.patch.columns) + column;
    return {flat % tile, flat / tile};
}

}  // namespace tilewright
