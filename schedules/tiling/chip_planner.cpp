#include "schedules/tiling/chip_planner.h"

#include "problem/layout.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "schedules/tiling/ascend/admission.h"

namespace tilewright::ascend {
namespace {

void require_planner(const Problem &problem, const PlanOptions &options) {
    const std::string_view op = word_for(problem.op, op_words);
    if (tiling_of(options.schedule) == Schedule::table) {
        require(problem.op == Op::conv, "op", "--schedule table: tiles conv, not {}", op);
        require(problem.spatial_rank() <= 2, "rank", "input={}: --schedule table tiles 1-D and 2-D layers",
                shape_text(problem.input));
    }
    require(!problem.is_streaming(), "op", "{}: has no Ascend plan", word_for(problem.op, op_words));
    require(problem.op != Op::pad, "op", "pad: only its gradient has an Ascend plan");
    require(!problem.is_weight_gradient(), "op", "conv_grad_weight: has no Ascend plan");
}

}  // namespace

ChipPlan tile_for_chip(const Problem &problem, const AscendMachine &chip, const PlanOptions &options) {
    require_planner(problem, options);
    if (problem.is_pad()) {
        return plan_pad_grad(problem, chip, options.pad_flag);
    }
    ChipPlan plan = tiling_of(options.schedule) == Schedule::table
                        ? plan_from_table(problem, chip, {options.tiles, options.bypass})
                    : problem.op == Op::conv ? plan_forward(problem, chip)
                                             : plan_backprop(problem, chip);
    auto &levels = std::get<ConvolutionPlan>(plan.plan);
    levels.tile = {.m = ascend_cube_side,
                   .n = ascend_cube_side,
                   .lanes = ascend_cube_side,
                   .channels = levels.channel_run};
    return plan;
}

ChipPlan admit_and_tile(const Problem &problem, const AscendMachine &chip, const PlanOptions &options) {
    require_planner(problem, options);
    if (tiling_of(options.schedule) == Schedule::table) {
        admit_table(problem);
    } else if (problem.op == Op::conv) {
        admit_forward(problem, chip);
    } else if (!problem.is_pad()) {
        admit_backprop(problem);
    }
    validate(problem, most_planned_elements);
    return tile_for_chip(problem, chip, options);
}

}  // namespace tilewright::ascend
