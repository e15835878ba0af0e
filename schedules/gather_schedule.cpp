#include <algorithm>

#include "schedules/scheduler.h"

namespace tilewright {
namespace {

using Halide::RVar;
using Halide::Stage;
using Halide::TailStrategy;
using Halide::Var;
using Halide::VarOrRVar;

}  // namespace

//   parallel for task:
//     for fold in the task:
//       for row: copy the interior                      vectorised
//       for row: sum the borders of its columns
//       for row with no source row, or several:
//         for source row: wide += interior, borders     vectorised, in f32
//         round wide
//       copy the fold to the result                     vectorised
void schedule(GatherStages &s, const Plan &plan) {
    const int lanes = i32(plan.tile.n);
    const Var x_fold("x_fold");
    const Var y_fold("y_fold");
    const Var plane_fold("plane_fold");
    const Var x_task("x_task");
    const Var y_task("y_task");
    const Var plane_task("plane_task");
    const Var task("task");

    // Overlapping tasks would write the same elements from two threads, so the last of each axis is short.
    const auto cut = [&](const Var &axis, const Var &fold, const Var &outer, int64_t fold_size, int64_t task_size) {
        s.result.split(axis, fold, axis, i32(fold_size), TailStrategy::GuardWithIf)
            .split(fold, outer, fold, i32(task_size / fold_size), TailStrategy::GuardWithIf);
    };
    cut(s.x, x_fold, x_task, plan.fold.columns, plan.task.patch.columns);
    cut(s.y, y_fold, y_task, plan.fold.rows, plan.task.patch.rows);
    cut(s.plane, plane_fold, plane_task, plan.fold.planes, plan.task.patch.planes);
    s.result.reorder(s.x, s.y, s.plane, x_fold, y_fold, plane_fold, x_task, y_task, plane_task)
        .fuse(x_task, y_task, task)
        .fuse(task, plane_task, task)
        .parallel(task)
        .vectorize(s.x, lanes, TailStrategy::ShiftInwards)
        .never_partition({s.y, s.plane, x_fold, y_fold, plane_fold, task});

    s.folded.compute_at(s.result, x_fold)
        .hoist_storage(s.result, task)
        .bound_storage(s.x, i32(plan.fold.columns))
        .bound_storage(s.y, i32(plan.fold.rows))
        .bound_storage(s.plane, i32(plan.fold.planes))
        .vectorize(s.x, lanes, TailStrategy::ShiftInwards)
        .never_partition({s.y, s.plane});

    const auto schedule_band = [&](Stage stage, const GatherStages::Band &band) {
        std::vector<VarOrRVar> loops = {s.x};
        for (int i = 0; i < band.domain.dimensions(); ++i) {
            loops.emplace_back(band.domain[i]);
        }
        stage.reorder(loops).never_partition({s.y, s.plane});
        if (band.elements >= plan.tile.lanes) {
            stage.vectorize(s.x, i32(plan.tile.lanes), TailStrategy::GuardWithIf);
        }
    };
    for (const auto &band : s.column_bands) {
        schedule_band(s.folded.update(band.update), band);
    }
    for (const auto &band : s.row_bands) {
        schedule_band(s.folded.update(band.update), band);
    }
    if (s.wide.defined()) {
        s.wide.compute_at(s.folded, s.row_bands.front().domain.x)
            .hoist_storage(s.result, task)
            .bound_storage(s.x, i32(plan.fold.columns))
            .bound_extent(s.y, 1)
            .bound_extent(s.plane, 1)
            .vectorize(s.x, i32(plan.tile.lanes), TailStrategy::GuardWithIf);
    }
    for (const auto &band : s.wide_bands) {
        schedule_band(s.wide.update(band.update), band);
    }
}

}  // namespace tilewright
