// The fallback pass recomputes, by direct sums, the outputs that the Winograd pass before it stored as NaN.
// It is the ordinary direct product. These stages only tell it which tasks and tiles it can skip.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

// Each is not zero if some output of its part of the result is marked. `n_task` numbers a task's range of N.
struct MarkStages {
    Halide::Var m_tile{"m_tile"}, n_tile{"n_tile"}, n_task{"n_task"}, phase{"phase"}, set{"set"},
        patch{"patch"};
    Halide::Func marks;           // (m_tile, n_task, phase, set, patch)
    Halide::Func tile_is_marked;  // (m_tile, n_tile, phase, set, patch)
    Halide::Func
        task_is_marked;  // (n_task, phase, set, patch), where `phase` counts those computed together.
};

// `load` reads the result as the Winograd pass left it.
MarkStages define_marks(const Convolution &problem, const Geometry &geometry, const Load &load);

// A pass marks the outputs that it rejects with NaN. Usually it has no other NaN to store. But steps can make
// some, and dot products pass on those of their source, so there a mark is a positive NaN and any other is
// stored as a negative one.
bool marks_are_positive(const Convolution &problem);
Halide::Expr with_positive_mark(const Halide::Expr &is_rejected, const Halide::Expr &value);

// `stored` is an element of the result.
Halide::Expr is_marked(const Halide::Expr &stored, const Convolution &problem);

// `level` is the loop over the phases that are computed together, and `tile_level` that over register tiles.
void schedule(MarkStages &stages, const Geometry &geometry, const Halide::LoopLevel &tile_level,
              const Halide::LoopLevel &level, const Halide::LoopLevel &task_level);

}  // namespace tilewright
