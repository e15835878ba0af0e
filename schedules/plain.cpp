// Applies a plan to a definition. Every number comes from the plan, which tiling/cpu/plain_planner.cpp adapts
// from a CPU's planner or from the Ascend tiling. The names of a chip's buffers are on the right.
//
//   parallel for task:                           one core's share
//     for panel:
//       for block:
//         sum = 0                                L0C
//         for panel of the source along K:
//           stage the source                     L1
//           for panel of the weights along K:
//             stage the weights                  L1
//             for step along K:                  L0A and L0B
//               for stride phase:
//                 for tile along N:
//                   for tile along M:
//                     partial = 0                the cube; on a CPU, registers
//                     for each term of the step:
//                       partial += source * weights
//                     sum += partial
//         result = epilogue(sum)
//
// An operand whose panel holds all of K is staged further out, once for all the blocks of a panel.
#include "schedules/plain.h"

#include "generators/sizes.h"
#include "schedules/loop_lists.h"

namespace tilewright {
namespace {

using Halide::Func;
using Halide::LoopLevel;
using Halide::RVar;
using Halide::Stage;
using Halide::TailStrategy;
using Halide::Var;
using namespace loop_lists;

// Cuts the axes into boxes, and returns the loops over the boxes. `axes` then run within one.
Loops cut(Stage stage, const Loops &axes, const Shape &box, const std::string &level, TailStrategy tail) {
    Loops boxes;
    std::vector<Halide::Expr> sides;
    for (size_t i = 0; i < axes.size(); ++i) {
        boxes.emplace_back(Var(level + '_' + axes[i].name()));
        sides.emplace_back(i32(box[i]));
    }
    stage.tile(axes, boxes, axes, sides, tail);
    return boxes;
}

// Stores a Func with one axis innermost, and computes it in vectors along that axis.
void lay_along(Func func, int64_t axis, int lanes, TailStrategy tail) {
    func.reorder_storage(with_innermost(func.args(), axis))
        .reorder(with_innermost(loops_of(func), axis))
        .vectorize(func.args()[axis], lanes, tail);
}

// Unrolls a whole tile, so that its sums stay in registers.
void unroll_tile(Stage stage, const Loops &axes, const PlainPlan &plan) {
    stage.vectorize(axes[plan.lane_axis], i32(plan.lanes)).never_partition_all();
    for (const Halide::VarOrRVar &axis : axes) {
        stage.unroll(axis);
    }
}

}  // namespace

void schedule_plain(const PlainPlan &plan, SumOfProducts stages, Func result) {
    auto &[source, weights, sum, terms, logical_result, output] = stages;
    const Loops axes = loops_of(logical_result);
    const Loops all_axes = loops_of(sum);
    const Loops phase(all_axes.begin() + std::ssize(axes), all_axes.end());  // Only a transposed op has one.
    const int64_t c = axis_named("c", logical_result);
    const int lanes = i32(plan.lanes);

    // Tasks, panels and blocks cut up the result.
    const auto level = [&](const Shape &box, const std::string &name) {
        const Loops boxes = cut(result, axes, box, name, TailStrategy::GuardWithIf);
        const Loops ordered =
            plan.order == Order::n_first ? with_innermost(boxes, c) : with_outermost(boxes, c);
        result.reorder(ordered);
        return ordered;
    };
    const Loops tasks = level(plan.task, "task");
    const LoopLevel each_panel(result, level(plan.panel, "panel").front());
    const LoopLevel each_block(result, level(plan.block, "block").front());
    result.reorder(loops_of(result))
        .parallel(fused(result, tasks))
        .never_partition_all()
        .vectorize(result.args().front(), lanes, TailStrategy::GuardWithIf);

    // A block's sums advance through K in steps. `rfactor` gives each step a Func of its own, `partial`.
    // A weight gradient, whose last axis is c, sums over the images too, and takes them one at a time.
    const bool sums_images = c == std::ssize(axes) - 1;
    const int k = terms.dimensions() - (sums_images ? 2 : 1);
    const RVar step("step"), in_step("in_step"), weight_panel("weight_panel"), source_panel("source_panel");
    std::vector<std::pair<RVar, Var>> outer_terms = {{step, Var("which_step")}};
    if (sums_images) {
        outer_terms.emplace_back(terms[k + 1], Var("which_image"));
    }
    Func partial = sum.update().split(terms[k], step, in_step, i32(plan.block_k)).rfactor(outer_terms);
    lay_along(sum.compute_at(each_block), plan.lane_axis, lanes, TailStrategy::RoundUp);

    // Tiles cut up the block.
    Stage adding = sum.update();
    const Loops tiles = with_outermost(cut(adding, axes, plan.tile, "tile", TailStrategy::RoundUp), c);
    adding.reorder(with_innermost(axes, plan.lane_axis) + tiles + phase + Loops{step} +
                   (sums_images ? Loops{terms[k + 1]} : Loops{}));
    unroll_tile(adding, axes, plan);

    // Within a tile, the innermost loop is the longest: the channels, or the positions of a row.
    Loops window;
    for (int i = 0; i <= k; ++i) {
        window.emplace_back(i == k ? in_step : terms[i]);
    }
    window = with_innermost(window, sums_images ? 0 : k);
    partial.compute_at(LoopLevel(sum, tiles.front()))
        .reorder_storage(with_innermost(partial.args(), plan.lane_axis));
    for (size_t i = 0; i < axes.size(); ++i) {
        partial.bound_extent(axes[i].var, i32(plan.tile[i]));
    }
    partial.update().reorder(with_innermost(axes, plan.lane_axis) + window);
    partial.update().unroll(window.front(), i32(plan.unrolled_terms), TailStrategy::GuardWithIf);
    unroll_tile(partial, axes, plan);
    unroll_tile(partial.update(), axes, plan);

    // Each operand is staged at the loop that the plan names.
    adding.split(step, source_panel, step, i32(plan.source_k / plan.block_k))
        .split(step, weight_panel, step, i32(plan.weight_k / plan.block_k));
    const auto stage = [&](Func &operand, Staging staging, const RVar &k_panel, int64_t innermost) {
        if (staging != Staging::none) {
            operand.compute_at(staging == Staging::each_panel     ? each_panel
                               : staging == Staging::each_k_panel ? LoopLevel(sum, k_panel)
                                                                  : LoopLevel(sum, tiles.back()));
            lay_along(operand, innermost, lanes, TailStrategy::RoundUp);
        }
    };
    stage(source, plan.source_staging, source_panel, plan.source_is_planar ? 0 : axis_named("c", source));
    stage(weights, plan.weight_staging, weight_panel, axis_named("c", weights));
}

void schedule_rows(const PlainPadPlan &plan, Func output) {
    const Loops axes = loops_of(output);
    if (axes.size() > 1) {
        output.parallel(fused(output, {axes.begin() + 1, axes.end()}), i32(plan.rows_per_task),
                        TailStrategy::GuardWithIf);
    }
    output.vectorize(axes.front(), i32(plan.lanes), TailStrategy::GuardWithIf);
}

}  // namespace tilewright
