#include <algorithm>

#include "schedules/tiled/scheduler.h"
#include "schedules/tiling/plan/pad_geometry.h"

namespace tilewright {

// Halide cannot fuse the updates of one Func, so the two outer loops are the runtime's.
//
//   parallel for task:
//     for block in the task:
//       for piece:                          the interior first, then each border
//         for plane, for row, for vector:   unrolled where a run is short
//           result = copy, or round(sum)    vectorised
void schedule(PadStages &stages, const PadPlan &plan) {
    int update = 0;
    for (const PadStages::Piece &piece : stages.pieces) {
        declare_order_free(stages.result, update);
        Halide::Stage stage = stages.result.update(update++);
        const int64_t f32_lanes = plan.lanes / 2;
        if (piece.rounds && piece.lanes == 1 && f32_lanes > 1 &&
            std::min(piece.rows, plan.block.rows) >= f32_lanes) {
            // This piece is one column wide. Its rounding costs more than gathering rows into a vector does.
            stage.never_partition_all().vectorize(piece.row, i32(f32_lanes),
                                                  Halide::TailStrategy::GuardWithIf);
            continue;
        }
        if (piece.splits_even_and_odd_lanes) {
            const Halide::RVar parity("parity");
            stage.split(piece.lane, piece.lane, parity, 2).reorder(piece.lane, parity).unroll(parity);
        }
        stage.vectorize(piece.lane).never_partition_all();
        if (piece.is_blended || (piece.vectors > 0 && piece.vectors <= most_unrolled_vectors)) {
            stage.unroll(piece.vector);
        } else if (piece.vectors > 0 || piece.is_interior) {
            stage.partition(piece.vector, Halide::Partition::Auto);
        }
    }
}

}  // namespace tilewright
