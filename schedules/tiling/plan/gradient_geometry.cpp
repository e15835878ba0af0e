#include "schedules/tiling/plan/gradient_geometry.h"

#include "problem/dimensions.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/tactics.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {

namespace {

// Cuts a patch that is too long to be added up in a row. A dynamic one is cut as it is fitted, at run time.
WeightGradientPlan with_short_sums(const Contraction &product, WeightGradientPlan plan) {
    const Size longest = longest_direct_sum(product);
    Patch &patch = plan.panel.patch;
    if (plan.algorithm != Algorithm::winograd && longest.is_known() && patch.positions() > longest) {
        patch.columns = even_size(product.width.positions, lesser(patch.columns, longest));
        patch.rows = even_size(product.height.positions, lesser(patch.rows, longest / patch.columns));
        patch.planes =
            even_size(product.planes(), lesser(patch.planes, longest / (patch.rows * patch.columns)));
    }
    return plan;
}

}  // namespace

Contraction make_contraction(const Convolution &problem, const WeightGradientPlan &plan) {
    return make_contraction(problem, staging_plan(plan));
}

GradientGeometry::GradientGeometry(const Contraction &product, const WeightGradientPlan &given)
    : forward(product, staging_plan(with_short_sums(product, given))),
      plan(with_short_sums(product, given)),
      stretch_chunks(ceil_div(forward.slices_per_stretch(), product.window_taps())) {
    const Size run = forward.channel_run;
    const int64_t tile = plan.tile.k;
    tactics = plan.tactics ? *plan.tactics : usual_tactics(*this);
    tiles_stay_in_runs = tactics.keep_tiles_in_runs && run.is_known() && run >= tile;
    m_tiles = tiles_stay_in_runs ? forward.slices_per_stretch() * ceil_div(run, tile)
                                 : ceil_div(forward.block_k, tile);

    const Size patches = ceil_div(forward.patches.positions(), plan.task.parts);
    const Size longest_round = forward.is_winograd()
                                   ? Size(longest_transformed_sum)
                                   : lesser(longest_transformed_sum, longest_direct_sum(product) / 4);
    rounds = ceil_div(patches, longest_round);
    round_patches = ceil_div(patches, rounds);
}

int64_t GradientGeometry::tile_taps() const {
    const auto taps = [](const ProductAxis &axis) {
        return axis.is_transformed() ? axis.kernel_taps : Size(1);
    };
    return taps(forward.product.depth) * taps(forward.product.height) * taps(forward.product.width);
}

Size GradientGeometry::tasks() const {
    return plan.task.parts * forward.k_stretches * ceil_div(forward.product.n, forward.task_n) *
           forward.product.sets;
}

Size GradientGeometry::guard_parts() const {
    constexpr int64_t most_parts = 256;
    constexpr int64_t most_sums = 1 << 14;
    const Size channels = forward.product.sets * forward.n_tiles * plan.tile.n;
    return lesser(forward.patches.positions(), greater(lesser(most_sums / channels, most_parts), 1));
}

int64_t GradientGeometry::panel_bytes() const {
    return forward.source_panel_bytes() +
           saturating_product({is_staged() ? f32_bytes : 0, forward.product.points(),
                               plan.panel.patch.positions(), plan.task.n});
}

int64_t GradientGeometry::sums_bytes() const {
    return saturating_product({f32_bytes, forward.product.points(), m_tiles * plan.tile.k, plan.task.n});
}

int64_t GradientGeometry::share_bytes() const {
    return saturating_product({f32_bytes, tile_taps(), m_tiles * plan.tile.k, plan.task.n});
}

int64_t GradientGeometry::scratch_bytes() const {
    return panel_bytes() + forward.transposing_bytes() + sums_bytes() +
           share_bytes() * (plan.task.parts > 1 ? tasks() : Size(1));
}

BiasSum::BiasSum(const Convolution &problem, const WeightGradientPlan &plan) : lanes(plan.tile.lanes) {
    constexpr int64_t most_parts = 16;
    constexpr int64_t least_part_positions = 1024;
    const Sizes output = Dimensions(problem).output;
    images = output[0];
    positions = product_of({output.begin() + 2, output.end()});
    // Halide would take a lone vector's masked lanes to be read, and it can mask only a power of two of them.
    while (surely(below(positions, lanes))) {
        lanes /= 2;
    }
    part_positions = even_size(
        positions, greater(ceil_div(positions, ceil_div(most_parts, images)), least_part_positions), lanes);
    image_parts = ceil_div(positions, part_positions);
    part_images = ceil_div(images, most_parts);
}

}  // namespace tilewright
