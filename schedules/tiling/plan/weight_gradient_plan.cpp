#include "schedules/tiling/plan/weight_gradient_plan.h"

#include "support/integers.h"

namespace tilewright {

ConvolutionPlan staging_plan(const WeightGradientPlan &plan) {
    const auto &[task, step, tile] = std::tie(plan.task, plan.step, plan.tile);
    const int64_t positions = saturating_product({step.patch.planes, step.patch.rows, step.patch.columns});
    ConvolutionPlan levels;
    levels.algorithm = plan.algorithm;
    levels.merge_rows = plan.merge_rows;
    levels.channel_run = plan.channel_run;
    levels.transform = plan.transform;
    levels.task = {.patch = step.patch, .n = task.n};
    levels.panel = {.m = positions, .n = task.n, .source_k = step.is_staged ? task.k : 0};
    levels.block = {
        .m = positions, .n = task.n, .k = task.k, .order = step.order, .prefetch_tensors = step.prefetch};
    levels.tile = {.m = 1, .n = tile.n, .lanes = tile.lanes};
    if (plan.tactics) {
        levels.tactics = {.transpose_source = plan.tactics->transpose_source,
                          .transform_two_vectors = plan.tactics->transform_two_vectors};
    }
    return levels;
}

}  // namespace tilewright
