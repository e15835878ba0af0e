// A streaming problem's axes, as loops. They are sorted by where they lie in memory, axes of one are left
// out, and neighbours that every tensor runs through evenly are merged. So a layout is no more than an order
// of loops, and most problems come down to one or two.
#pragma once

#include <vector>

#include "problem/operands.h"
#include "problem/ops/streaming.h"
#include "schedules/tiling/plan/pipelines.h"
#include "schedules/tiling/plan/streaming_plan.h"

namespace tilewright {

struct Loop : AxisReading {
    Size extent = 1;  // Of the output; but a reduced loop has the input's.
    Size input_extent = 1;
    int64_t typical_extent = 1;
    Sizes strides;  // Each of the call's operands has one. It is zero where the operand does not vary.
};

// They are innermost first: by the output's strides, or for a reduction by the input's. At least one is kept.
std::vector<Loop> loop_nest(const Streaming &problem);

// The elements that the windows of all the loops read for one output.
int64_t window_taps(const std::vector<Loop> &loops);

// An operand as a buffer with one dimension for each of `loops`. `index` is its place among the call's
// operands.
PipelineBuffer buffer_over(const std::vector<Loop> &loops, const Operand &operand, size_t index);

// The steps that each loop takes under a plan, where one step of a vectorised loop covers a whole vector.
Sizes sweep_steps(const std::vector<Loop> &loops, const SweepPlan &plan);

Size task_count(const Sizes &steps, TaskCut cut);

}  // namespace tilewright
