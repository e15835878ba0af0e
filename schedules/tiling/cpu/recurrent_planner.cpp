#include "schedules/tiling/cpu/recurrent_planner.h"

#include "schedules/tiling/plan/cutting.h"

namespace tilewright {

RecurrentPlan cpu_plan(const Recurrent &problem, const CpuMachine &machine) {
    // Each row of weights is a stream that the hardware must foresee, so a tile has few.
    constexpr int64_t most_rows = 4;
    // Two multiply-adds start in each cycle, and each takes about four.
    constexpr int64_t least_sums = 6;

    const int64_t gates = problem.resets_first ? 1 : problem.gates();
    RecurrentPlan plan;
    plan.lanes = widest_vector(problem.units(), machine.f32_lanes());
    RecurrentPlan::Tile &tile = plan.tile;
    tile.units = std::min(most_rows / gates, plan.lanes);

    // A sequence needs a register for each row and one for its hidden values, and the weights need one more.
    // Sequences that share a task share its reading of the weights, but every core should have a task.
    const int64_t rows = gates * tile.units;
    const int64_t batch = problem.input[0];
    tile.sequences = even_size(batch, std::min((machine.vector_registers - 1) / (rows + 1),
                                               ceil_div(batch * problem.directions(), machine.cores)));
    tile.k_lanes =
        widest_vector(problem.units(), machine.f32_lanes() * (rows * tile.sequences < least_sums ? 2 : 1));
    return plan;
}

}  // namespace tilewright
