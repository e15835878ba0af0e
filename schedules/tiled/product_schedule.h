// The loops that every contraction has: the register tile, the source's panel and Winograd's passes.
#pragma once

#include "schedules/tiled/stages.h"
#include "schedules/tiling/plan/geometry.h"

namespace tilewright {

using Loops = std::vector<Halide::VarOrRVar>;  // Innermost first.

inline constexpr Halide::TailStrategy guard = Halide::TailStrategy::GuardWithIf;

void append(Loops &loops, Order order, const Halide::VarOrRVar &m, const Halide::VarOrRVar &n);

// A transform's own axis comes first, so that its unrolled rows share their loads and sums.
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
    ProductSchedule(ContractionStages &stages, const Geometry &geometry, const ConvolutionPlan &plan)
        : s_(stages), geometry_(geometry), plan_(plan) {}

    Halide::Expr n_tiles(Size channels) const { return i32(ceil_div(channels, plan_.tile.n)); }

    // The innermost loop over the tiles of a block.
    template <typename Loop>
    Loop inner_tile_loop(const Loop &m, const Loop &n) const {
        return plan_.block.order == Order::m_first ? m : n;
    }

    // Each says where its stage is computed. Their memory belongs to `task_level_`.
    void schedule_tile(const Halide::LoopLevel &level);
    void schedule_source(const Halide::LoopLevel &level);

    // Gives the stage of `sum` that multiplies, with its loops ordered as far as the tiles and the points.
    Halide::Stage schedule_sum(const Halide::LoopLevel &level, const Halide::Expr &m_tiles);

    void allocate_once_per_task(Halide::Func &panel) const;

    // All but the last pass of a transform, on the stack and for one vector of one tile.
    void schedule_passes(const std::vector<TransformStage> &passes, const Halide::Var &lane, int lanes,
                         const Halide::LoopLevel &level, int phases = 1) const;
    void unroll_pass(const TransformStage &pass, const Halide::Var &lane, bool by_plane = false) const;

    ContractionStages &s_;
    const Geometry &geometry_;
    const ConvolutionPlan plan_;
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
