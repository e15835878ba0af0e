#include "schedules/tiling/geometry.h"

#include <algorithm>
#include <numeric>

#include "problem/integers.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {

constexpr int64_t f32_bytes = element_bytes(DataType::f32);

// Leaves out the source elements that no tap reads.
WindowAxis window_axis(const ProductAxis &axis, int64_t positions) {
    const int64_t step = axis.taps == 1 ? axis.position_step : std::gcd(axis.position_step, axis.tap_step);
    WindowAxis shared{axis.position_step / step, axis.tap_step / step, 0, step};
    shared.extent = (positions - 1) * shared.position_step + (axis.taps - 1) * shared.tap_step + 1;
    const WindowAxis unfolded{axis.taps, 1, positions * axis.taps, 0};
    return shared.extent <= unfolded.extent ? shared : unfolded;
}

}  // namespace

Geometry::Geometry(const Contraction &contraction, const Plan &plan)
    : product(contraction),
      plan(plan),
      columns(window_axis(product.width, plan.task.patch.columns)),
      rows(window_axis(product.height, plan.task.patch.rows)),
      plane_pitch(std::max(rows.extent, plan.task.patch.rows * rows.position_step)),
      patches{ceil_div(product.planes(), plan.task.patch.planes),
              ceil_div(product.height.positions, plan.task.patch.rows),
              ceil_div(product.width.positions, plan.task.patch.columns)},
      runs(ceil_div(product.source_channels, plan.channel_run)),
      chunks(product.depth.taps * runs),
      slices(chunks * product.window_taps()),
      k(slices * plan.channel_run),
      k_steps(ceil_div(k, plan.block.k)),
      m_tiles(ceil_div(plan.task.patch.positions(), plan.tile.m)),
      n_tiles(ceil_div(product.n, plan.tile.n)) {}

int64_t Geometry::tasks() const {
    return patches.positions() * ceil_div(product.n, plan.task.n) * ceil_div(product.sets, plan.task.sets);
}

int64_t Geometry::packed_elements() const {
    return saturating_product(
        {product.phases(), product.points(), product.sets, n_tiles, packed_rows(), plan.tile.width()});
}

int64_t Geometry::staged_rows() const {
    const Patch &patch = plan.task.patch;
    const int64_t result_rows =
        std::min(rows_spanned(plan.panel.m, patch.columns), patch.planes * patch.rows);
    const int64_t plane_ends = std::min(ceil_div(result_rows - 1, patch.rows), patch.planes - 1);
    return (result_rows - 1) * rows.position_step + (product.height.taps - 1) * rows.tap_step + 1 +
           plane_ends * (plane_pitch - patch.rows * rows.position_step);
}

int64_t Geometry::staged_chunks() const {
    return std::min(rows_spanned(plan.panel.source_k / plan.channel_run, product.window_taps()), chunks);
}

int64_t Geometry::staged_n_tiles() const {
    return is_depthwise() ? plan.panel.n / plan.tile.n : 1;
}

int64_t Geometry::source_panel_bytes() const {
    const int64_t pixel = is_depthwise() ? plan.panel.n : plan.channel_run;
    return plan.panel.source_k == 0 ? 0
                                    : saturating_product({f32_bytes, pixel, product.points(), columns.extent,
                                                          staged_rows(), staged_chunks()});
}

int64_t Geometry::weight_panel_bytes() const {
    return f32_bytes * plan.panel.n * std::min(plan.panel.weight_k, k);
}

int64_t Geometry::working_bytes() const {
    const bool along_n = plan.block.order == Order::n_first;
    const int64_t source = plan.panel.source_k > 0 ? 0 : plan.block.m;
    const int64_t weights = plan.panel.weight_k > 0 ? 0 : along_n ? plan.block.n : plan.tile.n;
    return scratch_bytes() + f32_bytes * plan.block.k * (source + weights);
}

int64_t Geometry::tile_source_bytes() const {
    const int64_t pixel = is_depthwise() ? plan.tile.n : plan.channel_run;
    const int64_t shared =
        (plan.tile.m - 1) * columns.position_step + (row_taps() - 1) * columns.tap_step + 1;
    return f32_bytes * pixel * std::min(shared, plan.tile.m * row_taps()) * (slices_per_step() / row_taps());
}

int64_t Geometry::sums_bytes() const {
    const int64_t transformed =
        is_winograd() && product.result_is_planar ? plan.transform.positions() * plan.tile.lanes : 0;
    return keeps_sums()
               ? saturating_product({f32_bytes, plan.block.m, product.points() * plan.block.n + transformed})
               : 0;
}

}  // namespace tilewright
