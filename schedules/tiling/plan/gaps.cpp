#include "schedules/tiling/plan/gaps.h"

#include <algorithm>
#include <limits>

#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/plan.h"

namespace tilewright {
namespace {

int64_t floats_in(const Box &box, const BoxGaps &gaps) {
    std::array<int64_t, 4> stored = {};
    std::ranges::transform(box, gaps, stored.begin(), std::plus<int64_t>{});
    return saturating_product(stored);
}

// Returns the gaps that spread the boxes over enough sets for the least memory.
BoxGaps least_gaps(const Box &box) {
    // A stride of four lines still reaches a quarter of the sets, and spreading further gains nothing.
    constexpr int64_t crowding_floats = 8 * line_floats;
    BoxGaps least = {};
    int64_t least_floats = std::numeric_limits<int64_t>::max();
    for (unsigned axes = 0; axes < 1U << box.size(); ++axes) {
        BoxGaps gaps = {};
        for (size_t axis = 0; axis < box.size(); ++axis) {
            gaps[axis] = (axes >> axis & 1U) * (axis == 0 ? line_floats : 1);
        }
        if (const int64_t floats = floats_in(box, gaps);
            floats % crowding_floats != 0 && floats < least_floats) {
            least = gaps;
            least_floats = floats;
        }
    }
    return least;
}

// The bytes of the gaps in all of a buffer's boxes.
int64_t gap_bytes(const Geometry &g, const Box &box, const BoxGaps &gaps, int64_t boxes_per_point = 1) {
    return f32_bytes * g.product.points() * boxes_per_point * (floats_in(box, gaps) - floats_in(box, {}));
}

int64_t scratch_with(const Gaps &gaps, const Geometry &g) {
    if (!g.is_winograd()) {
        return g.scratch_bytes();
    }
    return g.scratch_bytes(
        g.source_panel_bytes() + gap_bytes(g, source_box(g), gaps.source, g.panels_per_block()),
        g.sums_bytes() + gap_bytes(g, sums_box(g), gaps.sums, g.phases_per_block()));
}

int64_t scratch_with(const Gaps &gaps, const GradientGeometry &geometry) {
    const Geometry &g = geometry.forward;
    if (!g.is_winograd()) {
        return geometry.scratch_bytes();
    }
    return geometry.scratch_bytes() + gap_bytes(g, source_box(g), gaps.source) +
           gap_bytes(g, gradient_box(g), gaps.gradient);
}

Gaps wanted_gaps(const GradientGeometry &geometry) {
    const Geometry &g = geometry.forward;
    if (!g.is_winograd()) {
        return {};
    }
    return {.source = least_gaps(source_box(g)), .gradient = least_gaps(gradient_box(g))};
}

}  // namespace

Box source_box(const Geometry &g) {
    return {g.staged_channels(), g.columns.extent, g.staged_rows(), g.staged_chunks()};
}

Box sums_box(const Geometry &g) {
    const RegisterTile &tile = g.plan.tile;
    return {tile.n, tile.m, ceil_div(g.block_m, tile.m), ceil_div(g.block_n, tile.n)};
}

Box sums_box(const GradientGeometry &geometry) {
    const WeightGradientPlan::Tile &tile = geometry.plan.tile;
    return {tile.n, tile.k, geometry.m_tiles, ceil_div(geometry.forward.block_n, tile.n)};
}

Box gradient_box(const Geometry &g) {
    return {g.plan.tile.n, g.patch.columns, g.patch.planes * g.patch.rows, g.n_tiles_per_task()};
}

Gaps gaps_of(const Geometry &g) {
    if (!g.is_winograd() || g.product.is_dynamic) {
        return {};
    }
    // Sums that do not overwrite the source are stored with a position's points together.
    const Gaps gaps = {.source = least_gaps(source_box(g)),
                       .sums = g.aliases_sums() ? least_gaps(sums_box(g)) : BoxGaps{}};
    return scratch_with(gaps, g) <= most_planned_scratch_bytes ? gaps : Gaps{};
}

Gaps gaps_of(const GradientGeometry &geometry) {
    const bool fits =
        !geometry.forward.product.is_dynamic && wanted_scratch_bytes(geometry) <= most_planned_scratch_bytes;
    return fits ? wanted_gaps(geometry) : Gaps{};
}

int64_t wanted_scratch_bytes(const GradientGeometry &geometry) {
    return scratch_with(wanted_gaps(geometry), geometry);
}

int64_t scratch_bytes(const Problem &problem, const Plan &plan) {
    const auto with_gaps = [](const auto &geometry) { return scratch_with(gaps_of(geometry), geometry); };
    if (const auto *convolution = std::get_if<ConvolutionPlan>(&plan)) {
        return with_gaps(
            Geometry(make_contraction(planned_as(problem.get<Convolution>()), *convolution), *convolution));
    }
    if (const auto *gradient = std::get_if<WeightGradientPlan>(&plan)) {
        return with_gaps(
            GradientGeometry(make_contraction(planned_as(problem.get<Convolution>()), *gradient), *gradient));
    }
    return 0;
}

}  // namespace tilewright
