#include <algorithm>

#include "schedules/tiling/cpu_planner.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/steps.h"

namespace tilewright {

Plan plan_cpu_gather(const Problem &problem, const CpuMachine &machine) {
    // A fold and its source share L1. But short rows spend as long on their ends as on the rest, and a fold
    // of just a vector of them lets the core sum those while it waits for the next rows. With three padded
    // axes, there are too many pieces to enter that often.
    constexpr int64_t short_row_bytes = 256;
    constexpr int64_t least_fold_bytes = 1024;
    const Gather gather = make_gather(problem);
    const int64_t bytes = element_bytes(problem.dtype);
    const int64_t columns = gather.result_extents().columns;
    const bool sums_short_rows = problem.is_gradient() && gather.pixel == 1 &&
                                 !gather.axes[0].borders.empty() && columns * bytes <= short_row_bytes &&
                                 std::all_of(gather.axes.begin() + 2, gather.axes.end(),
                                             [](const GatherAxis &axis) { return axis.borders.empty(); });
    return plan_gather_in_folds(problem, machine,
                                sums_short_rows
                                    ? round_up(least_fold_bytes / bytes, machine.f32_lanes() * columns)
                                    : machine.l1_bytes / 2 / bytes);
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
