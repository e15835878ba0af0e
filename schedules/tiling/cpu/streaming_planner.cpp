#include "schedules/tiling/cpu/streaming_planner.h"

#include "problem/dynamic.h"
#include "problem/problem.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/reduce_geometry.h"

namespace tilewright {
namespace {

// Handing out a task takes some tens of nanoseconds, and one of this size takes a few microseconds.
int64_t usual_task_elements(const CpuMachine &machine) {
    return std::max<int64_t>(machine.l1_bytes / 2, 1);
}

// Tasks are smaller where the op reads too few `elements` to give each core a usual one.
int64_t task_elements(int64_t elements, const CpuMachine &machine) {
    constexpr int64_t smallest_share = 8;
    const int64_t usual = usual_task_elements(machine);
    return std::clamp<int64_t>(ceil_div(elements, machine.cores), ceil_div(usual, smallest_share), usual);
}

// `work` counts the elements that one step of loop `first` reads.
TaskCut cut_into_tasks(const Shape &steps, int64_t first, int64_t work, const CpuMachine &machine) {
    const int64_t most = task_elements(
        saturating_multiply(work, saturating_product(std::span(steps).subspan(first))), machine);
    int64_t loop = first;
    while (loop + 1 < std::ssize(steps) && saturating_multiply(work, steps[loop]) <= most) {
        work *= steps[loop++];
    }
    return {loop, std::max<int64_t>(most / work, 1)};
}

// A dynamic loop keeps the full size, since it may turn out longer.
TaskCut evened(TaskCut cut, const Sizes &steps) {
    return {cut.loop,
            steps[cut.loop].is_known() ? int64_t{even_size(steps[cut.loop], cut.steps)} : cut.steps};
}

Shape typical_extents(const std::vector<Loop> &loops) {
    Shape extents(loops.size());
    std::ranges::transform(loops, extents.begin(), &Loop::typical_extent);
    return extents;
}

// A few values that lie together, such as a pixel's three colours, are interleaved from whole vectors.
int64_t choose_vector_loop(const std::vector<Loop> &loops) {
    constexpr int64_t most_interleaved = 4;
    int64_t loop = 0;
    for (Size inside = loops.front().extent;
         loop + 1 < std::ssize(loops) && surely(at_most(inside, most_interleaved));
         inside = inside * loops[loop].extent) {
        ++loop;
    }
    return loops[loop].typical_extent > most_interleaved ? loop : 0;
}

void consider_transposing(SweepPlan &plan, const std::vector<Loop> &loops) {
    constexpr int64_t least_side = 8;
    constexpr int64_t largest_side = 16;
    const auto can_be_side = [&](const Loop &loop) {
        return loop.reads_in_step() && loop.extent.is_known() &&
               loop.extent >= std::min(least_side, plan.lanes);
    };
    const auto contiguous =
        std::ranges::find_if(loops, [](const Loop &loop) { return loop.strides.front().is(1); });
    if (plan.vector_loop == 0 && plan.lanes > 2 && contiguous != loops.begin() && contiguous != loops.end() &&
        !loops.front().strides.front().is(0) && can_be_side(loops.front()) && can_be_side(*contiguous)) {
        plan.transposed_loop = contiguous - loops.begin();
        plan.lanes = widest_vector(contiguous->extent, std::min(plan.lanes, largest_side));
    }
}

// A chain's steps wait for one another, so the steps of several vectors are interleaved, if little is then
// computed twice at the end of the loop.
int64_t widened_for_steps(int64_t lanes, int64_t extent) {
    constexpr int64_t most_lanes = 64;
    constexpr int64_t least_vectors = 8;
    int64_t wide = std::min(4 * lanes, most_lanes);
    while (wide > lanes && extent % wide != 0 && extent < least_vectors * wide) {
        wide /= 2;
    }
    return std::max(wide, lanes);
}

SweepPlan vectorised(const std::vector<Loop> &loops, const CpuMachine &machine) {
    SweepPlan plan;
    plan.vector_loop = choose_vector_loop(loops);
    plan.lanes = widest_vector(loops[plan.vector_loop].typical_extent, machine.f32_lanes());
    return plan;
}

SweepPlan with_tasks(SweepPlan plan, const std::vector<Loop> &loops, const CpuMachine &machine) {
    Shape steps = typical_extents(loops);
    int64_t work = plan.lanes * saturating_product(std::span(steps).first(plan.vector_loop));
    steps[plan.vector_loop] = ceil_div(steps[plan.vector_loop], plan.lanes);
    if (plan.transposed_loop != 0) {
        steps[plan.transposed_loop] = ceil_div(steps[plan.transposed_loop], plan.lanes);
        work *= plan.lanes;
    }
    work *= window_taps(loops);
    plan.task = evened(cut_into_tasks(steps, plan.vector_loop, work, machine), sweep_steps(loops, plan));
    return plan;
}

Lanes choose_lanes(const std::vector<Loop> &loops, const CpuMachine &machine) {
    const auto kept = std::ranges::find(loops, false, &Loop::is_reduced);
    const auto reduced = std::ranges::find(loops, true, &Loop::is_reduced);
    if (reduced != loops.begin()) {
        return kept->typical_extent > 1 || reduced == loops.end() ? Lanes::outputs : Lanes::elements;
    }
    if (can_hold_groups(loops) && std::ranges::count(loops, true, &Loop::is_reduced) > 1) {
        return Lanes::groups;
    }
    const bool fills_vectors = reduced->typical_extent >= std::min<int64_t>(machine.f32_lanes(), 8);
    return fills_vectors || reduced->typical_extent > kept->typical_extent ? Lanes::elements : Lanes::outputs;
}

int64_t typical_count(const std::vector<Loop> &loops) {
    return saturating_product(typical_extents(loops));
}

int64_t typical_elements(const ReduceGeometry &g) {
    return saturating_product({typical_count(g.kept), g.share, typical_count(g.reduced)});
}

// Returns the most elements of one column that a part should hold, which is all of them if it needs no parts.
int64_t choose_part_length(const ReduceGeometry &g, const CpuMachine &machine) {
    constexpr int64_t least_length = 64;    // Fewer would not repay storing their states.
    constexpr int64_t most_columns = 4096;  // With more, the columns make enough tasks.
    const int64_t count = typical_count(g.reduced);
    const int64_t outputs = g.plan.lanes_hold == Lanes::elements ? 1 : g.kept.front().typical_extent;
    const int64_t columns = outputs * g.share;
    if (columns > most_columns) {
        return count;
    }
    const int64_t usual = std::max(4 * usual_task_elements(machine) / columns, least_length);
    if (saturating_multiply(typical_count(g.kept) / outputs, ceil_div(count, usual)) >= machine.cores) {
        return usual;
    }
    // Some cores would stand idle. Narrow blocks are the cheaper way to more tasks, if they make as many.
    const int64_t shorter = std::max(task_elements(typical_elements(g), machine) / columns, least_length);
    const bool blocks_suffice =
        g.plan.lanes_hold == Lanes::outputs &&
        ceil_div(outputs, g.plan.lanes) >= std::min<int64_t>(ceil_div(count, shorter), machine.cores);
    return blocks_suffice ? count : shorter;
}

TaskCut outermost_kept_loop(const Streaming &problem) {
    return {std::ranges::count(loop_nest(problem), false, &Loop::is_reduced) - 1, 1};
}

}  // namespace

SweepPlan cpu_plan(const Streaming &problem, const CpuMachine &machine) {
    const std::vector<Loop> loops = loop_nest(problem);
    return with_tasks(vectorised(loops, machine), loops, machine);
}

SweepPlan cpu_plan(const Pool &problem, const CpuMachine &machine) {
    const std::vector<Loop> loops = loop_nest(problem);
    SweepPlan plan = vectorised(loops, machine);
    if (problem.selects_bytes() && plan.vector_loop == 0 && loops.front().window == Window{}) {
        plan.lanes = widest_vector(loops.front().typical_extent, machine.vector_bytes);
    }
    return with_tasks(plan, loops, machine);
}

SweepPlan cpu_plan(const Elementwise &problem, const CpuMachine &machine) {
    const std::vector<Loop> loops = loop_nest(problem);
    SweepPlan plan = vectorised(loops, machine);
    consider_transposing(plan, loops);
    const Loop &inner = loops.front();
    if (!problem.chain.empty() && plan.vector_loop == 0 && plan.transposed_loop == 0 &&
        inner.reads_in_step() && inner.strides.front().is(1) && inner.strides.back().is(1)) {
        plan.lanes = widened_for_steps(plan.lanes, inner.typical_extent);
    }
    return with_tasks(plan, loops, machine);
}

ReducePlan cpu_plan(const Reduce &problem, const CpuMachine &machine) {
    constexpr int64_t block_columns = 256;
    constexpr int64_t block_rows = 16;
    const int64_t most_lanes = 2 * machine.f32_lanes();  // Independent sums hide each other's latency.

    ReducePlan plan;
    plan.lanes_hold = choose_lanes(loop_nest(problem), machine);
    ReduceGeometry g(problem, plan);
    const bool holds_elements = plan.lanes_hold == Lanes::elements;
    const int64_t share = g.share;
    const int64_t outputs = g.kept.front().typical_extent;
    plan.block = even_size(outputs, holds_elements ? block_rows : block_columns / share);
    plan.lanes =
        widest_vector(holds_elements ? g.reduced.front().typical_extent : plan.block * share, most_lanes);
    g.plan = plan;

    const int64_t count = typical_count(g.reduced);  // Of one column.
    const int64_t steps = g.typical_row_steps(g.parted_loop());
    const int64_t part_length = choose_part_length(g, machine);
    const int64_t task_columns = task_elements(typical_elements(g), machine) / count;
    plan.has_parts = count > part_length;
    if (plan.has_parts) {
        plan.part_steps = even_size(steps, part_length / ceil_div(count, steps));
    } else if (holds_elements) {
        plan.block = even_size(outputs, std::min(block_rows, task_columns));
    } else if (plan.lanes_hold == Lanes::outputs && typical_count(g.kept) / plan.block < machine.cores) {
        plan.block = lesser(plan.block, even_size(outputs, task_columns, plan.lanes));
    }
    g.plan = plan;

    Shape kept_steps = typical_extents(g.kept);
    kept_steps.front() = ceil_div(outputs, plan.block);
    const int64_t work = plan.block * share * (plan.has_parts ? ceil_div(steps, plan.part_steps) : count);
    plan.task = evened(cut_into_tasks(kept_steps, 0, work, machine), g.kept_steps());
    return plan;
}

InterpolationPlan cpu_plan(const Interpolation &problem, const CpuMachine &machine) {
    constexpr int64_t least_inner = 4;
    constexpr int64_t least_rows = 32;  // With fewer, making the table takes much of the time.
    constexpr int64_t most_positions = 256;
    constexpr int64_t tap_bytes = 16;  // In the table, and in the stages before it.
    const Interpolation::Extents extents = problem.extents();
    const Interpolation::Extents usual = typical(problem_of(problem)).get<Interpolation>().extents();
    const int64_t work = usual.inner * usual.taps;  // Of one position of one row.
    const int64_t task = usual_task_elements(machine);

    InterpolationPlan plan;
    plan.gathers = usual.inner < least_inner;
    const int64_t unit = plan.gathers ? widest_vector(usual.positions, machine.f32_lanes()) : 1;
    const int64_t room = std::min({most_positions, machine.l1_bytes / 2 / tap_bytes / int64_t{usual.taps},
                                   plan.gathers ? most_positions : task / work});
    plan.positions = even_size(usual.positions, room, unit);
    if (extents.positions.is_known()) {
        plan.positions = lesser(plan.positions, extents.positions);
    }
    plan.rows =
        even_size(usual.outer, std::max(task / (plan.positions * work), plan.gathers ? least_rows : 1));
    plan.table_lanes = widest_vector(plan.positions, machine.f32_lanes());
    plan.lanes = plan.gathers ? unit : widest_vector(usual.inner, 2 * machine.f32_lanes());
    const Sizes steps = plan.steps(usual);
    plan.task =
        evened(cut_into_tasks({steps.begin(), steps.end()}, 0, plan.positions * plan.rows * work, machine),
               plan.steps(extents));
    return plan;
}

InterpolationPlan naive_plan(const Interpolation & /*problem*/) {
    return {};
}

SweepPlan naive_plan(const Streaming &problem) {
    return {.task = outermost_kept_loop(problem)};
}

ReducePlan naive_plan(const Reduce &problem) {
    return {.task = outermost_kept_loop(problem)};
}

}  // namespace tilewright
