#include <algorithm>

#include "schedules/tiling/ascend/method.h"
#include "schedules/tiling/cpu/cpu_planner.h"
#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {

PadPlan cpu_plan(const Pad &problem, const CpuMachine &machine) {
    // A block and its source share L1.
    const int64_t bytes = element_bytes(problem.dtype);
    PadPlan plan = plan_pad_in_blocks(problem, machine, machine.l1_bytes / 2 / bytes);
    plan.prefetch_result = make_pad_geometry(problem).result_extents().positions() > machine.l2_bytes / bytes;
    return plan;
}

PadPlan plan_pad_in_blocks(const Pad &problem, const CpuMachine &machine, int64_t block_elements) {
    const PadGeometry pad = make_pad_geometry(problem);
    const Patch whole = pad.result_extents();
    const int64_t bytes = element_bytes(problem.dtype);

    PadPlan plan;
    plan.lanes = machine.vector_bytes / bytes;

    // Only a row that would overflow L2 is cut.
    plan.block.columns = even_size(whole.columns, std::max(block_elements, machine.l2_bytes / 4 / bytes));
    plan.block.rows = even_size(whole.rows, block_elements / plan.block.columns);
    plan.block.planes = plan.block.rows < whole.rows
                            ? Size(1)
                            : even_size(whole.planes, block_elements / plan.block.positions());

    // Tasks are few and long, so that the parts of a small tensor stay with the same cores from call to call.
    const int64_t pad_blocks = pad_block_count(pad, plan.block);
    const int64_t most_blocks = side_within(2 * machine.l2_bytes / bytes, plan.block.positions(), 1);
    plan.blocks_per_task = share_of(pad_blocks, round_up(ceil_div(pad_blocks, most_blocks), machine.cores));
    return plan;
}

}  // namespace tilewright
