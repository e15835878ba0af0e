#include "schedules/tiling/plan/streaming_checks.h"

#include <bit>

#include "problem/ops/elementwise.h"
#include "schedules/tiling/plan/reduce_geometry.h"
#include "schedules/tiling/plan/validator.h"

namespace tilewright {
namespace {

constexpr int64_t most_streaming_lanes = 64;

// The last vector of a loop moves back to end with it, so it must fit; but a dynamic loop's is masked.
int64_t limit_within(Size extent, int64_t most) {
    return extent.is_known() ? std::min<int64_t>(extent, most) : most;
}

void check_task(TaskCut task, int64_t first_loop, size_t loops) {
    require_between("task.loop", task.loop, first_loop, static_cast<int64_t>(loops) - 1);
    require_between("task.steps", task.steps, 1, int64_t{1} << 24);
}

}  // namespace

void check_plan(const Streaming &problem, const SweepPlan &plan) {
    constexpr int64_t most_unrolled = 8;
    constexpr int64_t largest_square = 16;
    const std::vector<Loop> loops = loop_nest(problem);
    require_between("vector_loop", plan.vector_loop, 0, std::ssize(loops) - 1);
    require_between("lanes", plan.lanes, 1,
                    limit_within(loops[plan.vector_loop].extent, most_streaming_lanes));
    check_task(plan.task, plan.vector_loop, loops.size());
    Size unrolled = 1;
    for (int64_t i = 0; i < plan.vector_loop; ++i) {
        unrolled = unrolled * loops[i].extent;
    }
    if (!surely(at_most(unrolled, most_unrolled))) {
        refuse("vector_loop={}: the loops inside it must have at most {} steps in all", plan.vector_loop,
               most_unrolled);
    }
    if (plan.transposed_loop != 0) {
        require_between("transposed_loop", plan.transposed_loop, 0, std::ssize(loops) - 1);
        const Size shorter = lesser(loops.front().extent, loops[plan.transposed_loop].extent);
        if (dynamic_cast<const Elementwise *>(&problem) == nullptr || plan.vector_loop != 0 ||
            !shorter.is_known()) {
            refuse("transposed_loop={}: needs elementwise, vector_loop=0, and known extents",
                   plan.transposed_loop);
        }
        require_between("lanes", plan.lanes, 2, limit_within(shorter, largest_square));
    }
}

void check_plan(const Reduce &problem, const ReducePlan &plan) {
    constexpr int64_t most_block_columns = 1024;
    if (plan.lanes_hold == Lanes::groups && (problem.finds_index() || !can_hold_groups(loop_nest(problem)))) {
        refuse("lanes_hold=groups: needs a short reduced axis just inside a kept one, and no index to find");
    }
    const ReduceGeometry g(problem, plan);
    require_between("block", plan.block, 1,
                    limit_within(g.kept.front().extent, most_block_columns / g.share));
    const Size room = plan.lanes_hold == Lanes::elements ? g.reduced.front().extent : plan.block * g.share;
    require_between("lanes", plan.lanes, 1, limit_within(room, most_streaming_lanes));
    if (plan.lanes_hold == Lanes::elements && !std::has_single_bit(static_cast<uint64_t>(plan.lanes))) {
        refuse("lanes={}: must be a power of two", plan.lanes);
    }
    check_task(plan.task, 0, g.kept.size());
    require_between("part_steps", plan.part_steps, 1, int64_t{1} << 24);
}

void check_plan(const Interpolation &problem, const InterpolationPlan &plan) {
    constexpr int64_t most_positions = 1024;
    const Interpolation::Extents extents = problem.extents();
    require_between("positions", plan.positions, 1, limit_within(extents.positions, most_positions));
    require_between("rows", plan.rows, 1, int64_t{1} << 24);
    const int64_t most_table_lanes = std::min(plan.positions, most_streaming_lanes);
    require_between("table_lanes", plan.table_lanes, 1, most_table_lanes);
    require_between("lanes", plan.lanes, 1,
                    plan.gathers ? most_table_lanes : limit_within(extents.inner, most_streaming_lanes));
    check_task(plan.task, 0, plan.steps(extents).size());
}

void check_plan(const Recurrent &problem, const RecurrentPlan &plan) {
    constexpr int64_t longest_side = 16;
    const int64_t most_lanes = std::min(problem.units(), most_streaming_lanes);
    require_between("lanes", plan.lanes, 1, most_lanes);
    require_between("tile.k_lanes", plan.tile.k_lanes, 1, most_lanes);
    require_between("tile.sequences", plan.tile.sequences, 1, longest_side);
    require_between("tile.units", plan.tile.units, 1, longest_side);
    if (plan.lanes % plan.tile.units != 0) {
        refuse("tile.units={}: must divide lanes={}", plan.tile.units, plan.lanes);
    }
}

}  // namespace tilewright
