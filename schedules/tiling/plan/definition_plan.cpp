#include "schedules/tiling/plan/definition_plan.h"

#include "problem/operands.h"
#include "problem/ops/pad.h"
#include "problem/shapes.h"
#include "problem/validate.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

// These limits only keep the generated code, and the time that it takes to compile, within reason.
constexpr int64_t most_lanes = 64;
constexpr int64_t most_vectors_in_a_tile = 64;
constexpr int64_t most_unrolled_terms = 16;

void check_box(std::string_view field, const Shape &box, const Op &problem) {
    if (box.size() != problem.input.size()) {
        refuse("{}: has {} sides, but the result has {} axes", field, box.size(), problem.input.size());
    }
    for (const int64_t side : box) {
        require_between(field, side, 1, max_axis_extent);
    }
}

void check_loops(const Convolution &problem, const PlainPlan &plan) {
    check_box("task", plan.task, problem);
    check_box("panel", plan.panel, problem);
    check_box("block", plan.block, problem);
    check_box("tile", plan.tile, problem);
    require_between("lane_axis", plan.lane_axis, 0, std::ssize(plan.tile) - 1);
    require_between("lanes", plan.lanes, 1, most_lanes);
    if (plan.tile[plan.lane_axis] % plan.lanes != 0) {
        refuse("tile: its side along lane_axis must be a multiple of lanes={}", plan.lanes);
    }
    require_between("the vectors of a tile", element_count(plan.tile) / plan.lanes, 1,
                    most_vectors_in_a_tile);
    require_between("unrolled_terms", plan.unrolled_terms, 1, most_unrolled_terms);
    require_between("block_k", plan.block_k, 1, max_axis_extent);
    require_between("source_k", plan.source_k, 1, max_axis_extent);
    require_between("weight_k", plan.weight_k, 1, plan.source_k);
    if (plan.weight_k % plan.block_k != 0 || plan.source_k % plan.weight_k != 0) {
        refuse("block_k={} must divide weight_k={}, and that must divide source_k={}", plan.block_k,
               plan.weight_k, plan.source_k);
    }
}

void check_loops(const Pad & /*problem*/, const PlainPadPlan &plan) {
    require_between("rows_per_task", plan.rows_per_task, 1, max_axis_extent);
    require_between("lanes", plan.lanes, 1, most_lanes);
}

void check_loops(const Pad & /*problem*/, const PlainPlan & /*plan*/) {
    refuse("a pad needs a plan for a pad");
}
void check_loops(const Convolution & /*problem*/, const PlainPadPlan & /*plan*/) {
    refuse("only a pad takes a plan for a pad");
}

void check_loops(const Op & /*problem*/, const NaivePlan & /*plan*/) {}
void check_loops(const Pad & /*problem*/, const AutoschedulerPlan & /*plan*/) {}

// Such a result is stored through a scatter, whose loops Halide does not let an autoscheduler reorder.
void check_loops(const Convolution &problem, const AutoschedulerPlan &plan) {
    if (problem.is_weight_gradient() && problem.layout == Layout::ascend) {
        refuse("{} takes no weight gradient with layout=ascend", plan.name);
    }
}

template <typename Kind>
void check_definition(const Kind &problem, const DefinitionPlan &plan) {
    for (const Operand &operand : problem.operands()) {
        if (operand.elements > max_flat_elements) {
            refuse("a definition takes tensors of at most {} elements; use --schedule cpu",
                   max_flat_elements);
        }
    }
    std::visit([&](const auto &loops) { check_loops(problem, loops); }, plan.loops);
}

}  // namespace

void check_plan(const Convolution &problem, const DefinitionPlan &plan) {
    check_definition(problem, plan);
}

void check_plan(const Pad &problem, const DefinitionPlan &plan) {
    check_definition(problem, plan);
}

void check_plan(const Attention & /*problem*/, const DefinitionPlan &plan) {
    if (!std::holds_alternative<NaivePlan>(plan.loops)) {
        refuse("the definition of attention takes only the naive loops");
    }
}

}  // namespace tilewright
