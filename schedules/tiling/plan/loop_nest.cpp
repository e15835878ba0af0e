#include "schedules/tiling/plan/loop_nest.h"

#include <algorithm>
#include <map>

#include "problem/dynamic.h"
#include "problem/problem.h"

namespace tilewright {
namespace {

Loop loop_of_axis(const AxisReading &reading, const std::vector<Operand> &operands,
                  const std::vector<Operand> &typical_operands, size_t axis) {
    Loop loop;
    static_cast<AxisReading &>(loop) = reading;
    loop.input_extent = operands.front().shape[axis];
    loop.extent = loop.is_reduced ? loop.input_extent : operands.back().shape[axis];
    loop.typical_extent = (loop.is_reduced ? typical_operands.front() : typical_operands.back()).shape[axis];
    for (const Operand &operand : operands) {
        const bool varies = operand.role != Role::indices && !operand.shape[axis].is(1);
        loop.strides.push_back(varies ? operand.strides[axis] : Size(0));
    }
    return loop;
}

bool continues(const Loop &inner, const Loop &outer) {
    const auto is_next = [&](Size inner_stride, Size outer_stride) {
        return outer_stride.is_same_as(inner_stride * inner.extent);
    };
    return inner.reads_in_step() && outer.reads_in_step() && inner.is_reduced == outer.is_reduced &&
           std::ranges::equal(inner.strides, outer.strides, is_next);
}

}  // namespace

std::vector<Loop> loop_nest(const Streaming &problem) {
    const std::vector<Operand> operands = problem.operands();
    const std::vector<Operand> typical_operands = typical(problem_of(problem))->operands();
    const std::vector<AxisReading> readings = problem.readings();
    const bool reduces = std::ranges::any_of(readings, &AxisReading::is_reduced);
    const Operand &leader = reduces ? typical_operands.front() : typical_operands.back();

    std::multimap<int64_t, Loop> by_stride;
    for (size_t axis = problem.input.size(); axis-- > 0;) {
        const Loop loop = loop_of_axis(readings[axis], operands, typical_operands, axis);
        if (!loop.extent.is(1) || !loop.reads_in_step()) {
            by_stride.emplace(std::abs(int64_t{leader.strides[axis]}), loop);
        }
    }

    std::vector<Loop> loops;
    const Loop *previous = nullptr;
    for (const auto &[stride, loop] : by_stride) {
        if (previous != nullptr && continues(*previous, loop)) {
            loops.back().input_extent = loops.back().extent = loops.back().extent * loop.extent;
            loops.back().typical_extent *= loop.typical_extent;
        } else {
            loops.push_back(loop);
        }
        previous = &loop;
    }
    if (std::ranges::all_of(loops, &Loop::is_reduced)) {
        loops.emplace_back().strides.resize(operands.size());
    }
    return loops;
}

int64_t window_taps(const std::vector<Loop> &loops) {
    int64_t taps = 1;
    for (const Loop &loop : loops) {
        taps *= loop.window.kernel;
    }
    return taps;
}

PipelineBuffer buffer_over(const std::vector<Loop> &loops, const Operand &operand, size_t index) {
    PipelineBuffer buffer = {
        operand.name, operand.name, {operand.type, {}}, operand.origin() * element_bytes(operand.type)};
    if (operand.role == Role::indices) {
        buffer.shape.extents = operand.shape;
        return buffer;
    }
    for (const Loop &loop : loops) {
        buffer.shape.extents.push_back(operand.role == Role::source ? loop.input_extent : loop.extent);
        buffer.shape.strides.push_back(loop.strides[index]);
    }
    return buffer;
}

Sizes sweep_steps(const std::vector<Loop> &loops, const SweepPlan &plan) {
    Sizes steps;
    for (int64_t i = 0; i < std::ssize(loops); ++i) {
        const bool is_vectorised = i == plan.vector_loop || (i > 0 && i == plan.transposed_loop);
        steps.push_back(ceil_div(loops[i].extent, is_vectorised ? plan.lanes : 1));
    }
    return steps;
}

Size task_count(const Sizes &steps, TaskCut cut) {
    return ceil_div(steps[cut.loop], cut.steps) * product_of({steps.begin() + cut.loop + 1, steps.end()});
}

}  // namespace tilewright
