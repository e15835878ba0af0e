#include "schedules/tiling/plan/validator.h"

#include <algorithm>

#include "problem/dynamic.h"
#include "problem/nan_flow.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "schedules/tiling/plan/attention_geometry.h"
#include "schedules/tiling/plan/dynamic_plans.h"
#include "schedules/tiling/plan/exact_winograd.h"
#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/k_packing.h"
#include "schedules/tiling/plan/merged_rows.h"
#include "schedules/tiling/plan/pad_geometry.h"
#include "schedules/tiling/plan/streaming_checks.h"
#include "schedules/tiling/plan/winograd.h"
#include "support/integers.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

// A tile lives on the stack, and its code is unrolled.
constexpr int64_t most_tile_vectors = 64;
constexpr int64_t most_vector_lanes = 64;
constexpr int64_t most_unrolled_multiplies = 4096;
constexpr int64_t most_side = max_axis_extent + most_tile_vectors * most_vector_lanes;
constexpr int64_t most_parts = 1 << 14;
constexpr int64_t most_scratch_bytes = int64_t{1} << 30;

struct PlanField {
    std::string_view name;
    int64_t value = 0;
};

void require_within(PlanField field, int64_t most = max_axis_extent) {
    require_between(field.name, field.value, 1, most);
}

void require_multiple(PlanField field, PlanField unit) {
    require_within(field, max_flat_elements);
    if (field.value % unit.value != 0) {
        refuse("{}={}: must be a multiple of {}={}", field.name, field.value, unit.name, unit.value);
    }
}

void check_plan(const Sequential & /*problem*/, const SequentialPlan & /*plan*/) {}

void check_plan(const Pad &problem, const PadPlan &plan) {
    const PadGeometry pad = make_pad_geometry(problem);
    const Patch whole = pad.result_extents();
    for (const Patch &extents : {whole, Patch(pad.source_extents())}) {
        require_within({"the planes, rows or columns of a tensor",
                        std::max({extents.planes, extents.rows, extents.columns})},
                       max_flat_elements);
    }
    require_within({"fold.planes", plan.block.planes}, whole.planes);
    require_within({"fold.rows", plan.block.rows}, whole.rows);
    require_within({"fold.columns", plan.block.columns}, whole.columns);
    require_within({"folds_per_task", plan.blocks_per_task});
    require_within({"tile.lanes", plan.lanes}, most_vector_lanes);
    require_within({"the number of folds", pad_block_count(pad, plan.block)}, max_flat_elements);
}

void check_transform(const Convolution &problem, const ConvolutionPlan &plan) {
    if ((plan.algorithm == Algorithm::winograd) == (plan.transform == Patch{})) {
        refuse("transform: 'winograd', and only it, has more than one result along some axis");
    }
    ConvolutionPlan untransformed;
    untransformed.arithmetic = plan.arithmetic;
    const Contraction direct = make_contraction(problem, untransformed);
    for (const auto &[axis, outputs] :
         {std::pair(direct.depth, plan.transform.planes), std::pair(direct.height, plan.transform.rows),
          std::pair(direct.width, plan.transform.columns)}) {
        if (outputs != 1 && !can_transform(axis, outputs)) {
            refuse(
                "transform={}: needs overlapping windows, not both strided and dilated, and at most {} "
                "points",
                outputs, most_winograd_points);
        }
    }
    if (plan.algorithm != Algorithm::winograd) {
        return;
    }
    const Contraction product = make_contraction(problem, plan);
    if (product.is_exact && !transforms_fit_16_bits(problem, product)) {
        refuse("algorithm=winograd: this transform could take the source or the weights past 16 bits");
    }
    if (!product.is_exact && (problem.math != Math::fast || !is_accurate_enough(product))) {
        refuse("algorithm=winograd: this transform would break the error bound of math={}",
               word_for(problem.math, math_words));
    }
}

void check_arithmetic(const Convolution &problem, const ConvolutionPlan &plan) {
    const Arithmetic &arithmetic = plan.arithmetic;
    if (arithmetic.is_exact() && !problem.is_quantised()) {
        refuse("arithmetic: only a quantised convolution has it");
    }
    if (problem.is_quantised() && !arithmetic.is_exact() &&
        (plan.algorithm == Algorithm::winograd || arithmetic != f32_multiply_add || !sums_fit_f32(problem))) {
        refuse("arithmetic: must be i32, i16, u8 or i8, since floats would round these sums");
    }
    const bool suits = plan.algorithm == Algorithm::direct ||
                       arithmetic == (!arithmetic.is_exact()                  ? f32_multiply_add
                                      : plan.algorithm == Algorithm::winograd ? i16_dot_product
                                                                              : i32_multiply_add);
    if (!suits) {
        refuse("arithmetic: depthwise takes only f32's or i32, and winograd only f32's or i16");
    }
    if (arithmetic.multiplies_bytes() && !weights_fit_bytes(problem)) {
        refuse(
            "arithmetic: u8 and i8 need weights of i8 with the zero point 0, of u8 with 128, or of a narrow "
            "weight_range");
    }
}

void check_algorithm(const Convolution &problem, const ConvolutionPlan &plan) {
    check_arithmetic(problem, plan);
    check_transform(problem, plan);
    if (Plan(plan).has_fallback() && !keeps_nan(problem.fusion.chain)) {
        refuse(
            "algorithm={}: marks outputs with NaN, so its steps must keep NaN, which tests, pow and where "
            "may not",
            Plan(plan).algorithm_name());
    }
    if (plan.arithmetic.flushes() && !can_pack_bf16(problem)) {
        refuse(
            "algorithm=dot: needs packed bf16 weights, an even number of channels to sum over or a window "
            "whose "
            "rows are dense, and tensors of at most {} elements",
            max_flat_elements);
    }
    if (plan.has_phases_in_n && (!can_put_phases_in_n(problem) || plan.algorithm == Algorithm::depthwise)) {
        refuse("fold_phases=true: needs channels in its lanes, dense rows, and phases that share one window");
    }
    require_within({"channel_run", plan.channel_run},
                   plan.algorithm == Algorithm::depthwise ? 1 : max_axis_extent);
}

void check_levels(const Contraction &product, const ConvolutionPlan &plan) {
    const RegisterTile &tile = plan.tile;
    require_within({"tile.lanes", tile.lanes}, most_vector_lanes);
    if (tile.k_lanes != 1 && (tile.k_lanes != tile.lanes || plan.algorithm == Algorithm::depthwise)) {
        refuse("tile.k_lanes={}: must be 1 or, unless depthwise, tile.lanes={}", tile.k_lanes, tile.lanes);
    }
    require_multiple({"tile.n", tile.n}, {"tile.lanes", tile.lanes / tile.k_lanes});
    require_within({"tile.n", tile.n}, tile.k_lanes > 1 ? tile.lanes : max_axis_extent);
    require_within({"tile.m", tile.m});
    require_within({"the vectors of a tile", tile.m * tile.vectors()}, most_tile_vectors);
    require_within({"tile.channels", tile.channels});
    require_multiple({"channel_run", plan.channel_run},
                     {"tile.channels x k_lanes", tile.channels * tile.k_lanes});

    require_multiple({"block.m", plan.block.m}, {"tile.m", tile.m});
    require_multiple({"block.n", plan.block.n}, {"tile.n", tile.n});
    require_multiple({"block.k", plan.block.k}, {"channel_run", plan.channel_run});
    require_multiple({"panel.m", plan.panel.m}, {"block.m", plan.block.m});
    require_multiple({"panel.n", plan.panel.n}, {"block.n", plan.block.n});

    const Patch &patch = plan.task.patch;
    require_multiple({"task.n", plan.task.n}, {"tile.n", tile.n});
    for (const PlanField side :
         {PlanField{"task.n", plan.task.n}, {"panel.m", plan.panel.m}, {"panel.n", plan.panel.n}}) {
        require_within(side, most_side);
    }
    require_within({"task.sets", plan.task.sets}, product.sets);
    require_within({"task.planes", patch.planes}, product.planes());
    require_within({"task.rows", patch.rows}, product.height.positions);
    require_within({"task.columns", patch.columns}, round_up(product.width.positions, tile.m));
    require_within(
        {"the positions of a task", saturating_product({patch.planes, patch.rows, patch.columns})});
}

void check_staging(const Geometry &geometry) {
    const ConvolutionPlan &plan = geometry.plan;
    const PlanField source = {"panel.source_k", plan.panel.source_k};
    const PlanField weight = {"panel.weight_k", plan.panel.weight_k};
    const auto is_partial = [&](PlanField field) { return field.value != 0 && field.value < geometry.k; };
    for (const PlanField field : {source, weight}) {
        if (is_partial(field)) {
            require_multiple(field, {"block.k", plan.block.k});
        }
    }
    if (is_partial(source) && is_partial(weight)) {
        require_multiple(source.value > weight.value ? source : weight,
                         source.value > weight.value ? weight : source);
    }
    if (geometry.is_winograd() &&
        (geometry.k_stretches > 1 || source.value < geometry.k || weight.value != 0)) {
        refuse("algorithm=winograd: takes K in one step, from a staged source and unstaged weights");
    }
    if (geometry.is_depthwise() && plan.panel.order != Order::m_first) {
        refuse("panel.order=n_first: a depthwise panel belongs to one range of N, so M must advance first");
    }
}

void check_sizes(const Geometry &geometry) {
    const ConvolutionPlan &plan = geometry.plan;
    const RegisterTile &tile = plan.tile;
    const int64_t row_taps = geometry.row_taps();
    require_within(
        {"the unrolled multiplies of a tile",
         saturating_product({tile.m * tile.vectors(), tile.channels, tile.unroll_columns ? row_taps : 1,
                             tile.unroll_rows ? geometry.slices_per_stretch() / row_taps : Size(1)})},
        most_unrolled_multiplies);
    require_within({"block.k", plan.block.k}, geometry.k);
    require_within({"the planes of the result", geometry.product.planes()});
    require_within({"the positions of a row, or of a border", geometry.product.width.positions});
    require_within({"the rows of a task's source", plan.task.patch.planes * geometry.plane_pitch});
    require_within({"the columns of a task's source", geometry.columns.extent});
    require_within({"the number of tasks", geometry.tasks()}, max_flat_elements);
    if (!geometry.product.sums_positions) {
        require_within({"the elements of the packed weights", geometry.packed_elements()}, max_flat_elements);
    }
    for (const int64_t bytes : {geometry.source_panel_bytes(), geometry.weight_panel_bytes(),
                                geometry.sums_bytes(), geometry.transposing_bytes()}) {
        require_within({"the bytes of a scratch buffer", std::max<int64_t>(bytes, 1)}, most_scratch_bytes);
    }
}

void check_product(const Convolution &problem, const ConvolutionPlan &plan) {
    if (plan.merge_rows && !can_merge_rows(problem)) {
        refuse("merge_rows=true: needs a 3-D window that does nothing along the height or the width");
    }
    check_algorithm(as_seen_by(plan, problem), plan);
    check_levels(make_contraction(problem, plan), plan);
}

void check_plan(const Convolution &problem, const ConvolutionPlan &plan) {
    if (problem.is_weight_gradient()) {
        refuse("conv_grad_weight needs a plan for a weight gradient");
    }
    check_product(problem, plan);
    const Geometry geometry(make_contraction(problem, plan), plan);
    check_staging(geometry);
    check_sizes(geometry);
}

// Its messages name each field as plan files do.
void check_plan(const Convolution &problem, const WeightGradientPlan &plan) {
    if (!problem.is_weight_gradient()) {
        refuse("only conv_grad_weight takes a plan for a weight gradient");
    }
    check_product(problem, staging_plan(plan));
    const Contraction product = make_contraction(problem, plan);
    require_within({"task.parts", plan.task.parts}, most_parts);
    require_within({"tile.m", plan.tile.k});
    require_within({"the vectors of a tile", plan.tile.k * plan.tile.vectors()}, most_tile_vectors);
    require_multiple({"block.k", plan.task.k},
                     {"a window of channel_run", product.window_taps() * plan.channel_run});
    if (plan.algorithm == Algorithm::winograd) {
        if (!plan.panel.is_staged) {
            refuse("panel.source_k=0: a Winograd weight gradient has source_k=block.k");
        }
        require_within({"block.m", plan.panel.patch.positions()}, longest_transformed_sum);
    }

    const GradientGeometry geometry(product, plan);
    check_sizes(geometry.forward);
    require_within({"the number of rounds", plan.task.parts * geometry.rounds * geometry.forward.k_stretches},
                   max_flat_elements);
    require_within({"the number of tasks", geometry.tasks()}, max_flat_elements);
    for (const int64_t bytes : {geometry.panel_bytes(), geometry.sums_bytes(), geometry.share_bytes()}) {
        require_within({"the bytes of a scratch buffer", std::max<int64_t>(bytes, 1)}, most_scratch_bytes);
    }
    require_within({"the bytes of scratch", geometry.scratch_bytes()}, most_scratch_bytes);
}

}  // namespace

void require_between(std::string_view field, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most) {
        refuse("{}={}: must be from {} to {}", field, value, least, most);
    }
}

void validate(const Problem &problem, const Plan &plan) {
    const auto check = [](const auto &op, const auto &kind) {
        check_plan(planned_as(op), kind);
        if constexpr (requires { check_dynamic_plan(op, kind); }) {
            if (op.is_dynamic()) {
                check_dynamic_plan(op, kind);
            }
        }
    };
    refusing_at("the plan is invalid", [&] { visit_together(problem, plan, check); });
}

void validate_sizes(const Convolution &problem, const Plan &pass) {
    if (const auto *plan = std::get_if<ConvolutionPlan>(&pass); plan != nullptr) {
        refusing_at("the plan is invalid",
                    [&] { check_sizes({make_contraction(planned_as(problem), *plan), *plan}); });
    }
}

bool is_valid(const Problem &problem, const Plan &plan) {
    return is_accepted([&] { validate(problem, plan); });
}

}  // namespace tilewright
