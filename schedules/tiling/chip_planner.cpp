#include "schedules/tiling/chip_planner.h"

#include "problem/layout.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "schedules/tiling/ascend/admission.h"

namespace tilewright::ascend {
namespace {

void require_planner(const Problem &problem, const PlanOptions &options) {
    const auto *convolution = problem.as<Convolution>();
    const auto *pad = problem.as<Pad>();
    if (tiling_of(options.schedule) == Schedule::table) {
        require(convolution != nullptr && convolution->kind == Convolution::forward, "op",
                "--schedule table: tiles conv, not {}", problem->name());
        require(problem->input.size() <= 4, "rank", "input={}: --schedule table tiles 1-D and 2-D layers",
                shape_text(problem->input));
    }
    require(pad == nullptr || pad->is_gradient(), "op", "pad: only its gradient has an Ascend plan");
    require(pad != nullptr || (convolution != nullptr && !convolution->is_weight_gradient()), "op",
            "{}: has no Ascend plan", problem->name());
    require(is_floating(problem->dtype), "dtype", "dtype={}: a quantised convolution has no Ascend plan",
            word_for(problem->dtype, dtype_words));
}

}  // namespace

ChipPlan tile_for_chip(const Problem &problem, const AscendMachine &chip, const PlanOptions &options) {
    require_planner(problem, options);
    if (const auto *pad = problem.as<Pad>()) {
        return plan_pad_grad(*pad, chip, options.pad_flag);
    }
    const auto &convolution = problem.get<Convolution>();
    ChipPlan plan = tiling_of(options.schedule) == Schedule::table
                        ? plan_from_table(convolution, chip, {options.tiles, options.bypass})
                    : convolution.kind == Convolution::forward ? plan_forward(convolution, chip)
                                                               : plan_backprop(convolution, chip);
    auto &levels = std::get<ConvolutionPlan>(plan.plan);
    levels.tile = {.m = ascend_cube_side,
                   .n = ascend_cube_side,
                   .lanes = ascend_cube_side,
                   .channels = levels.channel_run};
    return plan;
}

ChipPlan admit_and_tile(const Problem &problem, const AscendMachine &chip, const PlanOptions &options) {
    require_planner(problem, options);
    if (const auto *convolution = problem.as<Convolution>()) {
        if (tiling_of(options.schedule) == Schedule::table) {
            admit_table(*convolution);
        } else if (convolution->kind == Convolution::forward) {
            admit_forward(*convolution, chip);
        } else {
            admit_backprop(*convolution);
        }
    }
    validate(problem, most_planned_elements);
    return tile_for_chip(problem, chip, options);
}

}  // namespace tilewright::ascend
