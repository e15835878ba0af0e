#include "schedules/tiling/plan/guard_geometry.h"

#include "schedules/tiling/plan/cutting.h"

namespace tilewright {
namespace {

FootprintAxis footprint_axis(const ProductAxis &axis, Size positions) {
    if (axis.tap_step == 1 && axis.taps >= axis.position_step) {
        return {((positions - 1) * axis.outputs + axis.points() - 1) * axis.position_step + axis.taps, true};
    }
    return {positions * axis.taps * axis.points(), false};
}

Size columns_worth_scanning(const Geometry &geometry, Size footprint_columns) {
    const Contraction &product = geometry.product;
    constexpr int64_t most_interleaved_channels = 4;
    if (!product.source_is_planar &&
        !surely(at_most(product.groups * product.source_channels, most_interleaved_channels))) {
        return 0;
    }
    // A vector scans as many columns in the time that it takes to gather one.
    const Size strip = geometry.columns_reached();
    const bool is_dense = product.pads_with_zeros && product.width.tap_step == 1;
    return is_dense || surely(at_most(strip, geometry.plan.tile.lanes * footprint_columns)) ? strip : Size(0);
}

}  // namespace

Size is_stencil(const Contraction &product) {
    return at_most(product.source_channels * product.result_channels, most_stencil_channel_pairs);
}

GuardGeometry::GuardGeometry(const Geometry &geometry)
    : footprint{footprint_axis(geometry.product.width, geometry.patch.columns),
                footprint_axis(geometry.product.height, geometry.patch.rows),
                footprint_axis(geometry.product.depth, 1)},
      strip_columns(columns_worth_scanning(geometry, footprint[0].extent)),
      row_outputs(geometry.patch.columns * geometry.product.width.outputs),
      scanned_lanes(!may_be(strip_columns)     ? widest_vector(geometry.product.source_channels, line_floats)
                    : strip_columns.is_known() ? widest_vector(strip_columns, geometry.plan.tile.lanes)
                                               : geometry.plan.tile.lanes),
      footprint_lanes(widest_vector(footprint[0].extent, geometry.plan.tile.lanes)),
      output_lanes(widest_vector(row_outputs, geometry.plan.tile.lanes)) {}

int64_t guard_bytes(const Geometry &geometry) {
    const GuardGeometry guard(geometry);
    const auto &[columns, rows, depth] = guard.footprint;
    const Patch patch = geometry.patch;
    const int64_t peaks =
        saturating_product({columns.extent + guard.strip_columns, rows.extent, depth.extent, patch.planes});
    const int64_t verdicts = saturating_product(
        {patch.positions(), geometry.plan.transform.positions() + geometry.plan.transform.columns});
    return saturating_product({f32_bytes, geometry.phases_per_block(), peaks + verdicts});
}

}  // namespace tilewright
