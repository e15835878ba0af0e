#include "schedules/tiling/plan/weight_gradient_plan.h"

#include "support/integers.h"

namespace tilewright {

ConvolutionPlan staging_plan(const WeightGradientPlan &plan) {
    const auto &[task, panel, tile] = std::tie(plan.task, plan.panel, plan.tile);
    const int64_t positions = saturating_product({panel.patch.planes, panel.patch.rows, panel.patch.columns});
    ConvolutionPlan levels;
    levels.algorithm = plan.algorithm;
    levels.merge_rows = plan.merge_rows;
    levels.channel_run = plan.channel_run;
    levels.transform = plan.transform;
    levels.task = {.patch = panel.patch, .n = task.n};
    levels.panel = {.m = positions, .n = task.n, .source_k = panel.is_staged ? task.k : 0};
    levels.block = {
        .m = positions, .n = task.n, .k = task.k, .order = panel.order, .prefetch_tensors = panel.prefetch};
    levels.tile = {.m = 1, .n = tile.n, .lanes = tile.lanes};
    if (plan.tactics) {
        levels.tactics = {.transpose_source = plan.tactics->transpose_source,
                          .transform_two_vectors = plan.tactics->transform_two_vectors};
    }
    return levels;
}

}  // namespace tilewright
