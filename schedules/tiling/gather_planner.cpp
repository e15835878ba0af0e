#include <algorithm>

#include "schedules/tiling/cpu_planner.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/steps.h"

namespace tilewright {

Plan plan_cpu_gather(const Problem &problem, const CpuMachine &machine) {
    // A fold and its source share L1.
    const int64_t bytes = element_bytes(problem.dtype);
    Plan plan = plan_gather_in_folds(problem, machine, machine.l1_bytes / 2 / bytes);
    plan.block.prefetch_result = make_gather(problem).result_extents().positions() > machine.l2_bytes / bytes;
    return plan;
}

Plan plan_gather_in_folds(const Problem &problem, const CpuMachine &machine, int64_t fold_elements) {
    const Gather gather = make_gather(problem);
    const Patch whole = gather.result_extents();
    const int64_t bytes = element_bytes(problem.dtype);

    Plan plan;
    plan.algorithm = Algorithm::gather;
    plan.tile.lanes = machine.vector_bytes / bytes;

    // Only a row that would overflow L2 is cut.
    plan.fold.columns = even_size(whole.columns, std::max(fold_elements, machine.l2_bytes / 4 / bytes));
    plan.fold.rows = even_size(whole.rows, fold_elements / plan.fold.columns);
    plan.fold.planes = plan.fold.rows < whole.rows
                           ? Size(1)
                           : even_size(whole.planes, fold_elements / plan.fold.positions());

    // Few, long tasks: a small tensor's parts then stay with the same cores from call to call.
    const int64_t folds = fold_count(gather, plan.fold);
    const int64_t most_folds = side_within(2 * machine.l2_bytes / bytes, plan.fold.positions(), 1);
    plan.folds_per_task = share_of(folds, round_up(ceil_div(folds, most_folds), machine.cores));
    return plan;
}

}  // namespace tilewright
