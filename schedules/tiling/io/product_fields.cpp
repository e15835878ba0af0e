#include "schedules/tiling/io/product_fields.h"

namespace tilewright {

ProductFields fields_of(const WeightGradientPlan &plan) {
    ProductFields fields = {staging_plan(plan), plan.task.parts};
    fields.plan.tile = plan.tile.in_registers();
    return fields;
}

WeightGradientPlan weight_gradient_in(const ProductFields &fields) {
    const auto &[plan, parts] = fields;
    const auto &[task, panel, block, tile] = std::tie(plan.task, plan.panel, plan.block, plan.tile);
    if (plan.arithmetic != f32_multiply_add || plan.has_phases_in_n || task.sets != 1) {
        refuse(
            "a weight gradient takes neither algorithm=dot, fold_phases=true nor more than 1 for task.sets");
    }
    if (block.m != saturating_product({task.patch.planes, task.patch.rows, task.patch.columns}) ||
        panel.m != block.m || block.n != task.n || panel.n != task.n) {
        refuse("block, panel: in a weight gradient, both are one patch by task.n");
    }
    if (tile.k_lanes != 1 || tile.channels != 1 || tile.unroll_columns || tile.unroll_rows) {
        refuse("tile: a weight gradient has no lanes along K, and unrolls only the tile itself");
    }
    if (block.prefetch || block.prefetch_result) {
        refuse("block.prefetch{}=true: a weight gradient takes only block.prefetch_tensors",
               block.prefetch ? "" : "_result");
    }
    if (panel.weight_k != 0 || (panel.source_k != block.k && panel.source_k != 0)) {
        refuse("panel: a weight gradient has weight_k=0, and source_k=block.k or 0");
    }
    return {.algorithm = plan.algorithm,
            .merge_rows = plan.merge_rows,
            .channel_run = plan.channel_run,
            .transform = plan.transform,
            .task = {.k = block.k, .n = task.n, .parts = parts},
            .panel = {.patch = task.patch,
                      .is_staged = panel.source_k > 0,
                      .order = block.order,
                      .prefetch = block.prefetch_tensors},
            .tile = {.k = tile.m, .n = tile.n, .lanes = tile.lanes}};
}

}  // namespace tilewright
