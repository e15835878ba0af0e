// This schedules the stages of product.h, which every tuned convolution and gradient has: the register tile,
// the source's panel and Winograd's transforms.
#pragma once

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/gaps.h"

namespace tilewright {

using Loops = std::vector<Halide::VarOrRVar>;  // The innermost loop comes first.

inline constexpr Halide::TailStrategy guard_with_if = Halide::TailStrategy::GuardWithIf;

void append(Loops &loops, Order order, const Halide::VarOrRVar &m, const Halide::VarOrRVar &n);

// Orders the loops within a Winograd tile. The axis that a stage transforms goes innermost, so that its
// unrolled outputs share their loads and partial sums.
template <typename Loop>
Loops in_tile_loops(const Loop &lane, const std::array<Loop, 3> &in_tile, int own_axis) {
    Loops loops = {lane, in_tile[own_axis]};
    for (int axis = 0; axis < 3; ++axis) {
        if (axis != own_axis) {
            loops.emplace_back(in_tile[axis]);
        }
    }
    return loops;
}

class ProductSchedule {
protected:
    ProductSchedule(ContractionStages &stages, const Geometry &geometry, const RegisterTile &tile,
                    const Gaps &gaps)
        : s_(stages), geometry_(geometry), plan_(geometry.plan), tile_(tile), gaps_(gaps) {}

    Halide::Expr n_tiles(Size channels) const { return i32(ceil_div(channels, tile_.n)); }

    // Gives the inner of the two loops over a block's tiles.
    template <typename Loop>
    Loop inner_tile_loop(const Loop &m, const Loop &n) const {
        return plan_.block.order == Order::m_first ? m : n;
    }

    // Each of these computes its stage at `level`, in memory that is allocated once for each task.
    void schedule_tile(const Halide::LoopLevel &level);
    void schedule_source(const Halide::LoopLevel &level);

    // Schedules `sum`, and gives the definition of it in which the tiles multiply, so that the caller can
    // order its outer loops.
    Halide::Stage schedule_sum(const Halide::LoopLevel &level, const Box &box);

    void allocate_once_per_task(Halide::Func &panel) const;

    // Fixes the storage of a buffer's four innermost axes.
    static void store_box(Halide::Func &func, const std::array<Halide::Var, 4> &axes, const Box &box,
                          const BoxGaps &gaps);

    // Schedules all but the last stage of a transform. They are computed on the stack, for one vector of one
    // tile at a time.
    void schedule_transform(const std::vector<TransformStage> &stages, const Halide::Var &lane, int lanes,
                            const Halide::LoopLevel &level, int phases = 1) const;
    void unroll_transform_stage(const TransformStage &stage, const Halide::Var &lane,
                                bool by_plane = false) const;

    ContractionStages &s_;
    const Geometry &geometry_;
    const ConvolutionPlan &plan_;
    const RegisterTile tile_;
    const Gaps gaps_;
    Halide::Var vector_{"vector"};
    Halide::LoopLevel task_level_;

private:
    void vectorize_tile(Halide::Stage stage, int64_t width) const;
    void bound_to_tile(Halide::Func &func, int64_t width) const;
    void bound_panel(Halide::Func &source) const;
    void stage_source();
    void transform_source();
    void transpose_strip(const Halide::LoopLevel &level);
};

}  // namespace tilewright
