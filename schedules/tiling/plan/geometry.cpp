#include "schedules/tiling/plan/geometry.h"

#include <algorithm>
#include <bit>

#include "problem/validate.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/guard_geometry.h"
#include "schedules/tiling/plan/tactics.h"

namespace tilewright {
namespace {

// Lays out one axis of a panel, and leaves out the source elements that no tap reads.
WindowAxis window_axis(const ProductAxis &axis, Size positions, int64_t planned_positions) {
    const Size step = axis.taps.is(1) ? axis.position_step : gcd(axis.position_step, axis.tap_step);
    const Size position_step = ceil_div(axis.position_step, step);
    const Size tap_step = ceil_div(axis.tap_step, step);
    const auto extent_of = [&](Size count) {
        return (count - 1) * position_step + (axis.taps - 1) * tap_step + 1;
    };
    const Size extent = extent_of(positions);
    // If only the extents are dynamic, the layout is chosen for the planned patch, and not at run time.
    const Size judged = extent_of(planned_positions).is_known() ? Size(planned_positions) : positions;
    const Size shares = at_most(extent_of(judged), judged * axis.taps);
    return {choose(shares, position_step, axis.taps), choose(shares, tap_step, 1),
            choose(shares, extent, positions * axis.taps), choose(shares, step, 0)};
}

// Widens the first phase's window, so that it holds those of all the phases.
WindowAxis for_all_phases(WindowAxis window, const ProductAxis &axis) {
    window.is_staggered = axis.phases > 1 && axis.padding % axis.result_step + axis.phases > axis.result_step;
    window.extent = window.extent + (window.is_staggered ? 1 : 0);
    return window;
}

int64_t filled_lanes(const RegisterTile &tile, Size channels) {
    return channels.is_known() ? std::min<int64_t>(tile.lanes, channels) : tile.lanes;
}

bool is_transposable(int64_t lanes, int64_t columns) {
    constexpr int64_t least_side = 4;
    return std::has_single_bit(static_cast<uint64_t>(lanes)) && std::min(lanes, columns) >= least_side;
}

}  // namespace

Geometry::Geometry(const Contraction &contraction, const ConvolutionPlan &plan)
    : product(contraction),
      plan(plan),
      patch(plan.task.patch),
      task_n(plan.task.n),
      panel_m(plan.panel.m),
      panel_n(plan.panel.n),
      block_m(plan.block.m),
      block_n(plan.block.n),
      block_k(plan.block.k),
      channel_run(plan.channel_run),
      source_k(plan.panel.source_k),
      tiles_stay_in_rows(plan.task.patch.columns % plan.tile.m == 0) {
    if (product.is_dynamic) {
        fit_k();
        fit_m();
        fit_n();
    }
    patches = {ceil_div(product.planes(), patch.planes), ceil_div(product.height.positions, patch.rows),
               ceil_div(product.width.positions, patch.columns)};
    runs = ceil_div(product.source_channels, channel_run);
    chunks = product.depth.taps * runs;
    slices = chunks * product.window_taps();
    k = slices * channel_run;
    k_stretches = ceil_div(k, block_k);
    m_tiles = ceil_div(patch.positions(), plan.tile.m);
    n_tiles = ceil_div(product.n, plan.tile.n);

    columns = window_axis(product.width, patch.columns, plan.task.patch.columns);
    rows = window_axis(product.height, patch.rows, plan.task.patch.rows);
    if (can_share_panel()) {
        phases_per_panel = product.height.phases * product.width.phases;
        columns = for_all_phases(columns, product.width);
        rows = for_all_phases(rows, product.height);
    }
    plane_pitch = greater(rows.extent, patch.rows * rows.position_step);
    tactics = plan.tactics ? *plan.tactics : usual_tactics(*this);
    if (tactics.transpose_source && product.source_is_planar && !product.is_dynamic &&
        !plan.is_border_pass()) {
        strip_columns = columns_to_transpose();
    }
    if (tactics.transpose_result && can_store_rows()) {
        stored_columns = widest_vector(lesser(row_columns(), product.width.result_extent), plan.tile.lanes);
    }
}

bool Geometry::can_store_rows() const {
    constexpr int64_t most_phases = 8;  // The code that stores a row is unrolled over them.
    const ProductAxis &width = product.width;
    return product.result_is_planar && !product.is_dynamic && !plan.is_border_pass() &&
           !product.sums_positions && plan.tile.k_lanes == 1 && plan.panel.weight_k == 0 &&
           block_m >= patch.positions() && width.spacing == 1 && width.phases == width.result_step &&
           width.phases <= most_phases &&
           is_transposable(plan.tile.lanes,
                           std::min({stored_n(), row_columns(), int64_t{width.result_extent}}));
}

Size Geometry::columns_reached() const {
    const ProductAxis &width = product.width;
    const Size last_tile = ceil_div(patch.columns - 1, width.spacing);
    const Size last_position = (last_tile * width.outputs + width.points()) * width.spacing - 1;
    const Size reach = last_position * width.position_step + (width.taps - 1) * width.tap_step +
                       (columns.is_staggered ? 2 : 1);
    // Padding other than zeros may come from anywhere in the row.
    return product.pads_with_zeros || !width.reads_padding ? lesser(width.source_extent, reach)
                                                           : width.source_extent;
}

int64_t Geometry::columns_to_transpose() const {
    const int64_t strip = columns_reached();
    return is_transposable(staged_lanes(), strip) ? strip : 0;
}

bool Geometry::can_share_panel() const {
    const auto is_plain = [](const ProductAxis &axis) {
        return axis.phases.is(1) || (axis.dilation.is(1) && (axis.phases + axis.padding).is_known());
    };
    return !is_winograd() && plan.panel.weight_k == 0 && !product.has_dynamic_k() && source_k >= k &&
           is_plain(product.height) && is_plain(product.width);
}

// Fits a stretch of K to dynamic sizes. It holds whole windows, and is about as long as the plan's.
void Geometry::fit_k() {
    if (!product.has_dynamic_k()) {
        return;
    }
    const Size channels = product.source_channels;
    const Size window = product.window_taps();
    const int64_t lanes = plan.tile.lanes;
    const Size most = greater(lesser(plan.block.k / window, plan.channel_run), lanes);
    channel_run = is_depthwise() ? Size(1) : lesser(channels, even_size(channels, most, lanes));
    const Size stretch_chunks =
        even_size(product.depth.taps * ceil_div(channels, channel_run), plan.channel_run / channel_run);
    source_k = block_k = stretch_chunks * window * channel_run;
}

// Fits the patch to dynamic sizes. A task that is one block keeps its area, in whatever shape cuts the result
// evenly.
void Geometry::fit_m() {
    const Patch &planned = plan.task.patch;
    const auto [given_rows, given_columns, given_n] = product.task_sides;
    if (plan.block.m < planned.positions() || plan.block.m > most_fitted_positions / 2 ||
        (product.planes() + product.height.positions + product.width.positions + given_rows).is_known()) {
        return;
    }
    // Rounding each row up to whole tiles would waste most of a narrow image, so if the width is unknown,
    // tiles may cross rows. A depthwise tile does too little work to repay finding the row of each position.
    tiles_stay_in_rows &= !product.is_width_guessed || product.height.positions.is(1) || is_depthwise();
    const int64_t unit = tiles_stay_in_rows ? plan.tile.m : 1;
    const Size strides = product.height.position_step * product.width.position_step;
    const Size longest =
        product.sums_positions && !is_winograd() ? longest_direct_sum(product) : Size(most_fitted_positions);
    const Size area = lesser(
        strides.is_known() ? Size(plan.block.m) : greater(plan.block.m / strides, plan.tile.m), longest);
    const int64_t widest =
        product.is_width_guessed ? std::max(planned.columns, plan.block.m / planned.rows) : planned.columns;

    const Size width = product.width.positions;
    const Size height = product.height.positions;
    patch.columns = choose(
        given_columns,
        round_up(lesser(greater(given_columns, 1), lesser(width, lesser(longest, most_fitted_positions / 2))),
                 unit),
        even_size(width, lesser(widest, area), unit));
    patch.rows = choose(given_rows, greater(lesser(given_rows, lesser(height, longest / patch.columns)), 1),
                        even_size(height, area / patch.columns));
    if (planned.planes > 1) {
        patch.planes = even_size(product.planes(), area / (patch.rows * patch.columns));
    }
    panel_m = block_m = round_up(patch.positions(), plan.tile.m);
}

void Geometry::fit_n() {
    constexpr int64_t most_given_n = 4096;
    const Size given_n = product.task_sides[2];
    if (plan.task.n == plan.block.n && !(product.n + given_n).is_known()) {
        task_n = panel_n = block_n =
            even_size(product.n, choose(given_n, lesser(given_n, most_given_n), plan.task.n), plan.tile.n);
    }
}

int64_t Geometry::unrolled_channels() const {
    // A weight gradient's innermost loop is over columns, and neighbouring columns share most of their loads.
    constexpr int64_t sharing_columns = 4;
    if (product.sums_positions && is_depthwise() && plan.panel.source_k == 0) {
        return sharing_columns;
    }
    return tiles_stay_in_rows || tactics.unroll_across_rows ? plan.tile.channels : 1;
}

bool Geometry::aliases_sums() const {
    return is_winograd() && !product.sums_positions && product.reads_source() &&
           plan.block.m >= plan.panel.m && plan.block.n >= plan.task.n;
}

bool Geometry::masks_padding() const {
    return plan.panel.source_k == 0 && (product.height.reads_padding || product.width.reads_padding);
}

bool Geometry::splits_off_borders() const {
    const bool stages_few_channels = plan.panel.source_k > 0 && !is_winograd() && !product.source_is_planar &&
                                     !plan.is_border_pass() &&
                                     surely(below(staged_channels(), plan.tile.lanes));
    return product.pads_with_zeros && product.width.reads_padding && product.reads_source() &&
           (stages_few_channels || (product.sums_positions && masks_padding()));
}

bool Geometry::skips_padding() const {
    return product.pads_with_zeros && !is_stacked() && !product.depth.is_transformed() &&
           !product.sums_positions && !plan.arithmetic.multiplies_bytes();
}

bool Geometry::skips_rows() const {
    return tactics.skip_padded_rows && skips_padding() && product.height.reads_padding &&
           (is_direct() ? !plan.tile.unroll_rows : masks_padding() && tiles_stay_in_rows);
}

bool Geometry::skips_columns() const {
    return tactics.skip_padded_columns && skips_padding() && is_direct() && product.width.reads_padding &&
           tiles_stay_in_rows && !plan.tile.unroll_columns;
}

bool Geometry::skips_border_taps() const {
    const auto *border = std::get_if<BorderPass>(&plan.pass);
    const auto *fallback = std::get_if<BorderFallbackPass>(&plan.pass);
    return (border != nullptr && border->skips_empty_taps) ||
           (fallback != nullptr && fallback->skips_empty_taps);
}

Size Geometry::tasks() const {
    return patches.positions() * ceil_div(product.n, task_n) * ceil_div(product.sets, plan.task.sets);
}

Size Geometry::packed_elements() const {
    return product.phases() * product.points() * product.sets * n_tiles * packed_rows() * plan.tile.width();
}

int64_t Geometry::staged_lanes() const {
    return filled_lanes(plan.tile, staged_channels());
}

int64_t Geometry::transformed_lanes(Size channels) const {
    const int64_t pair = 2 * plan.tile.lanes;
    const bool takes_two_vectors =
        tactics.transform_two_vectors && channels.is_known() && channels % pair == 0;
    return takes_two_vectors ? pair : filled_lanes(plan.tile, channels);
}

Size Geometry::staged_rows() const {
    const Size all_rows = patch.planes * patch.rows;
    const Size result_rows = panel_m.is_known() && all_rows.is_known()
                                 ? lesser(rows_spanned(panel_m, patch.columns), all_rows)
                                 : all_rows;
    const Size plane_ends = lesser(ceil_div(result_rows - 1, patch.rows), patch.planes - 1);
    return (result_rows - 1) * rows.position_step + (product.height.taps - 1) * rows.tap_step +
           (rows.is_staggered ? 2 : 1) + plane_ends * (plane_pitch - patch.rows * rows.position_step);
}

Size Geometry::staged_chunks() const {
    return lesser(rows_spanned(ceil_div(source_k, channel_run), product.window_taps()), chunks);
}

Size Geometry::staged_n_tiles() const {
    return is_depthwise() ? ceil_div(panel_n, plan.tile.n) : Size(1);
}

int64_t Geometry::source_panel_bytes() const {
    const int64_t pixel = is_depthwise() ? plan.panel.n : plan.channel_run;
    return plan.panel.source_k == 0
               ? 0
               : saturating_product({f32_bytes, pixel, product.points() * panels_per_block(), columns.extent,
                                     staged_rows(), staged_chunks()});
}

int64_t Geometry::weight_panel_bytes() const {
    return f32_bytes * plan.panel.n * lesser(plan.panel.weight_k, k);
}

int64_t Geometry::scratch_bytes(int64_t source, int64_t sums) const {
    const int64_t lesser_kept = std::min(source, sums) / (aliases_sums() ? product.points() : 1);
    return std::max(source, sums) + lesser_kept + weight_panel_bytes() + transposing_bytes() +
           (is_guarded() ? guard_bytes(*this) : 0);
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
    return f32_bytes * pixel * lesser(shared, plan.tile.m * row_taps()) * (slices_per_stretch() / row_taps());
}

int64_t Geometry::sums_bytes() const {
    const int64_t transformed = is_winograd() && product.result_is_planar && !stores_rows()
                                    ? plan.transform.positions() * plan.tile.lanes
                                    : 0;
    return keeps_sums()
               ? saturating_product({f32_bytes, plan.block.m,
                                     product.points() * phases_per_block() * plan.block.n + transformed})
               : 0;
}

int64_t Geometry::transposing_bytes() const {
    const int64_t strip_pixels = strip_columns * product.height.points() * product.depth.points();
    const int64_t result_pixels =
        stores_rows() ? row_columns() * (1 + plan.transform.rows * plan.transform.planes) : 0;
    return f32_bytes * plan.tile.lanes * (strip_pixels + result_pixels);
}

}  // namespace tilewright
