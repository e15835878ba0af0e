#include "schedules/tiling/plan/dynamic_plans.h"

#include "schedules/tiling/plan/k_packing.h"
#include "schedules/tiling/plan/winograd.h"
#include "support/refusal.h"

namespace tilewright {

Convolution planned_as(const Convolution &problem) {
    Convolution planned = typical(problem);
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        if (is_dynamic(problem, problem.input[i + 2])) {
            const ConvAxis axis = problem.axis(i);
            const int64_t two_windows =
                problem.kind == Convolution::transpose
                    ? 2
                    : axis.window() + axis.stride - (axis.padded_input() - axis.input);
            planned.input[i + 2] = std::max({problem.input[i + 2], two_windows, int64_t{2}});
        }
    }
    return planned;
}

ConvolutionPlan fitted_to_dynamic_sizes(const Convolution &problem, ConvolutionPlan plan) {
    ConvolutionPlan direct;
    direct.pass = plan.pass;
    const Contraction product = make_contraction(problem, direct);
    if (product.has_dynamic_k()) {
        plan.tile.channels = 1;
        plan.tile.unroll_rows = false;
        plan.tile.unroll_columns &= product.width.taps.is_known() && plan.algorithm == Algorithm::depthwise;
    }
    if (product.has_dynamic_k() || problem.has_dynamic_window()) {
        plan.panel.source_k = plan.block.k;
    }
    return plan;
}

WeightGradientPlan fitted_to_dynamic_sizes(const Convolution &problem, WeightGradientPlan plan) {
    plan.panel.is_staged |= make_contraction(problem).has_dynamic_k() || problem.has_dynamic_window();
    return plan;
}

void check_dynamic_plan(const Convolution &problem, const WeightGradientPlan &plan) {
    check_dynamic_plan(problem, staging_plan(plan));
}

void check_dynamic_plan(const Convolution &problem, const ConvolutionPlan &plan) {
    const Contraction product = make_contraction(problem);
    if (plan.algorithm == Algorithm::winograd && (product.has_dynamic_k() || problem.has_dynamic_window())) {
        refuse(
            "algorithm=winograd: its matrices and its error depend on the window and the source's channels, "
            "which must be known");
    }
    const Contraction own = make_contraction(problem, plan);
    if (plan.algorithm == Algorithm::winograd && !own.is_exact && !is_accurate_enough(own)) {
        refuse("algorithm=winograd: this transform keeps the error bound only at the typical sizes");
    }
    if (plan.arithmetic.flushes() && product.has_dynamic_k()) {
        refuse("algorithm=dot: needs the kernel's size and the source's channels to be known");
    }
    if (problem.is_quantised() && !own.is_exact && !sums_fit_f32(problem)) {
        refuse("arithmetic: f32 holds these sums exactly only at the typical sizes");
    }
    if (own.width_in_k.has_value() != make_contraction(planned_as(problem), plan).width_in_k.has_value()) {
        refuse("arithmetic: packs whole rows of the window, which must then be known to be dense");
    }
    if (plan.merge_rows) {
        refuse("merge_rows=true: needs every size to be known");
    }
    if (plan.has_phases_in_n && !can_put_phases_in_n(problem)) {
        refuse("fold_phases=true: needs the width's window and the result's channels to be known");
    }
    if (plan.tile.k_lanes > 1 &&
        (product.has_dynamic_k() || problem.has_dynamic_window() || !product.n.is_known())) {
        refuse("tile.k_lanes={}: needs the window and the channels to be known", plan.tile.k_lanes);
    }
    if (plan != fitted_to_dynamic_sizes(problem, plan) ||
        (product.has_dynamic_k() && plan.panel.weight_k > 0)) {
        refuse(
            "where K is open, nothing along it is unrolled, and only the source is staged, a step at a time");
    }
}

}  // namespace tilewright
