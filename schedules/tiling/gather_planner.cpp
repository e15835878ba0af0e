#include <bit>
#include <cstdlib>

#include "schedules/tiling/cpu_planner.h"
#include "schedules/tiling/gather.h"
#include "schedules/tiling/steps.h"

namespace tilewright {
namespace {
int64_t knob(const char *name, int64_t otherwise) { const char *v = std::getenv(name); return v ? std::atoll(v) : otherwise; }

// Whole rows before a second row, and whole planes before a second plane, so that a box is one range of memory.
Patch box_within(const Patch &whole, int64_t elements, const Patch &unit) {
    const int64_t columns = whole.columns <= elements ? round_up(whole.columns, unit.columns)
                                                      : even_size(whole.columns, elements, unit.columns);
    const int64_t rows = even_size(whole.rows, elements / columns, unit.rows);
    return {even_size(whole.planes, elements / (columns * rows), unit.planes), rows, columns};
}

}  // namespace

Plan plan_cpu_gather(const Problem &problem, const CpuMachine &machine) {
    const Gather gather = make_gather(problem);
    const Patch whole = {gather.result_planes(), gather.rows.result_extent, gather.result_row_elements()};
    const int64_t bytes = element_bytes(problem.dtype);
    const auto vector_within = [&](int64_t lanes) {
        return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(lanes, whole.columns))));
    };

    Plan plan;
    plan.algorithm = Algorithm::gather;
    plan.tile.n = vector_within(machine.vector_bytes / bytes);
    plan.tile.lanes = vector_within(machine.f32_lanes());

    // A fold shares L1 with the source and the result that pass through it.
    const int64_t fold_elements = knob("TW_FOLD", machine.l1_bytes / 4) / bytes;
    plan.fold = box_within(whole, fold_elements, {1, 1, whole.columns <= fold_elements ? 1 : plan.tile.n});
    constexpr int64_t tasks_per_core = 4;
    const int64_t task_elements =
        std::min(machine.l2_bytes / bytes, ceil_div(whole.positions(), tasks_per_core * machine.cores));
    plan.task.patch = box_within(whole, task_elements, plan.fold);
    return plan;
}

}  // namespace tilewright
