// This is the tuned form of conv_grad_weight. It is the product of product.h with positions as the axis that
// is summed over, in the sizes of gradient_geometry.h.
//
// A task adds up its patches in rounds. In `partial` and `sum`, the variable `patch` numbers a round, and
// `step` runs through that round's patches.
#include <memory>

#include "schedules/passes/prefetch.h"
#include "schedules/tiled/fused_steps.h"
#include "schedules/tiled/gradient_view.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/phases.h"
#include "schedules/tiled/prefetching.h"
#include "schedules/tiled/product.h"
#include "schedules/tiled/scheduler.h"
#include "schedules/tiled/source_view.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

class WeightGradientGenerator : public KernelGenerator<WeightGradientGenerator, WeightGradientPlan> {
public:
    void generate() {
        geometry_ = std::make_unique<GradientGeometry>(make_contraction(problem_, plan_), plan_);
        const Load input = [&](const BufferIndex &at) -> Expr { return in("input")(at); };
        define_source(s_, problem_, forward(), get_target(), source_reader(problem_, input, get_target()));
        define_gradient();
        define_products();
        define_share();
        define_result();

        bound({"input", "grad_output", "grad_weight"});
        if (plan_.panel.prefetch) {
            prefetch_tensors(s_, problem_, *geometry_);
        }
        tilewright::schedule(s_, *geometry_);
    }

    void add_passes(Halide::Pipeline &pipeline) const override {
        add_prefetch_passes(pipeline, staging_plan(plan_));
    }

private:
    const Geometry &forward() const { return geometry_->forward; }
    const Contraction &product() const { return forward().product; }

    void define_gradient() {
        const std::vector<Halide::Var> others = {s_.x, s_.y, s_.n_tile, s_.set, s_.patch};
        const Load load = [&](const BufferIndex &at) -> Expr { return in("grad_output")(at); };
        const TileFunction view = [&](const AxisIndices &in_tile) {
            const GradientIndex index = {s_.lane, in_tile, s_.x, s_.y, s_.n_tile, s_.set, s_.patch};
            return operand(gradient_element(problem_, forward(), index, load), problem_, get_target());
        };
        if (forward().is_winograd()) {
            s_.gradient_transform =
                define_transform("gradient", product(), &WinogradMatrices::weight, s_, s_.lane, others, view);
            s_.gradient = s_.gradient_transform.back().func;
        } else {
            s_.gradient = Func("gradient_panel");
            s_.gradient(s_.lane, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.x, s_.y, s_.n_tile, s_.set,
                        s_.patch) = view({0, 0, 0});
        }
    }

    // Gives the tap and the source channel that a tile's row stands for. Rows past the end of a task, or of
    // K, repeat earlier ones.
    SourceTap row_of(const Expr &m, const Expr &tile_in_k) const {
        const Expr k_stretch = tile_in_k / i32(geometry_->m_tiles);
        const Expr m_tile = tile_in_k % i32(geometry_->m_tiles);
        const Size run = forward().channel_run;
        const int tile = i32(plan_.tile.k);
        Expr slice;
        Expr channel;
        if (geometry_->tiles_stay_in_runs) {
            slice = m_tile / i32(ceil_div(run, tile));
            channel = min(m_tile % i32(ceil_div(run, tile)) * tile, i32(run - tile)) + m;
        } else {
            const Expr row = min(m_tile * tile + m, i32(forward().block_k) - 1);
            slice = row / i32(run);
            channel = row % i32(run);
        }
        const Expr last_chunk = i32(geometry_->stretch_chunks) - 1;
        const Expr chunk = k_stretch * i32(geometry_->stretch_chunks) +
                           clamp(slice / i32(product().window_taps()), 0, last_chunk);
        return {channel,
                may_be(forward().chunks % geometry_->stretch_chunks) ? min(chunk, i32(forward().chunks) - 1)
                                                                     : chunk,
                slice / i32(product().width.taps) % i32(product().height.taps),
                slice % i32(product().width.taps)};
    }

    void define_products() {
        const Geometry &g = forward();
        const Size patches = g.patches.positions();
        const Expr patch = s_.patch * i32(geometry_->round_patches) + s_.stretch;
        const Position origin = patch_origin(g, patch);
        const SourceTap tap = row_of(s_.m, s_.m_tile);

        // Positions past the end are left out, and not multiplied by zero, which would spread NaN.
        RDom r({{0, i32(g.patch.columns)}, {0, i32(g.patch.rows)}, {0, i32(g.patch.planes)}}, "position");
        s_.taps = {r[0], r[1], r[2]};
        const auto stay_below = [&](const Expr &index, Size extent, Size unit) {
            if (may_be(extent % unit)) {
                r.where(index < i32(extent));
            }
        };
        stay_below(origin.column + r[0], product().width.positions, g.patch.columns);
        stay_below(origin.row + r[1], product().height.positions, g.patch.rows);
        stay_below(origin.plane + r[2], product().planes(), g.patch.planes);
        if (may_be(below(patches, plan_.task.parts * geometry_->rounds * geometry_->round_patches))) {
            r.where(patch < i32(patches));
        }
        if (const ProductAxis &depth = product().depth;
            depth.reads_padding && depth.reads_source && !depth.is_transformed() &&
            problem_.mode == PadMode::constant && geometry_->tiles_stay_in_runs) {
            const Expr z = AxisPhase(depth, 0).source_index((origin.plane + r[2]) % i32(depth.positions),
                                                            tap.chunk / i32(g.runs));
            r.where(z >= 0 && z < i32(depth.source_extent));
        }

        const Position position = {r[2], r[2] * i32(g.patch.rows) + r[1], r[0]};
        const AxisIndices point = point_indices(product(), s_.phase);
        const Expr gradient = s_.gradient(s_.lane, point[0], point[1], point[2], position.column,
                                          position.row, s_.n_tile, s_.set, patch);
        define_sums(s_, g, plan_.tile.in_registers(), source_factor(s_, g, patch, position, tap) * gradient,
                    geometry_->round_patches);
    }

    // A share adds up the rounds of one part, so here the variable `patch` numbers a part.
    void define_share() {
        const RDom round(0, i32(geometry_->rounds), "round");
        s_.round = round.x;
        const std::vector<Halide::Var> index = {s_.lane,   s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.m,
                                                s_.m_tile, s_.n_tile,     s_.set,        s_.patch};
        s_.share = Func("share");
        s_.share(index) = 0.0F;
        s_.share(index) +=
            finished_sum(s_, forward(),
                         {s_.lane, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.m, s_.m_tile, s_.n_tile, 0,
                          s_.set, s_.patch * i32(geometry_->rounds) + round});
    }

    void define_result() {
        const Geometry &g = forward();
        const std::array<ProductAxis, 3> axes = axes_of(product());
        const auto taps = [&](size_t i) {
            return i32(axes[i].is_transformed() ? axes[i].kernel_taps : Size(1));
        };
        RDom r({{0, i32(g.stored_n())},
                {0, i32(plan_.tile.k)},
                {0, i32(g.k_stretches * geometry_->m_tiles)},
                {0, i32(g.n_tiles)},
                {0, i32(product().sets)},

                {0, taps(0)},
                {0, taps(1)},
                {0, taps(2)}},
               "store");
        s_.store = {r[0], r[1], r[2], r[3], {}, r[4], {}, {r[5], r[6], r[7]}};
        const auto &[lane, m, m_tile, n_tile, no_phase, set, no_patch, in_tile] = s_.store;

        const SourceTap row = row_of(m, m_tile);
        const SourceChannel channel = channel_in_run(g, row.chunk, row.channel);
        const SourceChannel n = channel_in_tile(g, n_tile, lane);
        r.where(channel.exists && n.exists);
        AxisIndices tap = {row.column, row.row, row.chunk / i32(g.runs)};
        for (size_t i = 0; i < tap.size(); ++i) {
            tap[i] += in_tile[i] * i32(axes[i].position_step);
            if (axes[i].is_transformed() && may_be(axes[i].kernel % axes[i].position_step)) {
                r.where(tap[i] < i32(axes[i].kernel));
            }
        }

        const auto share = [&](const Expr &part) -> Expr {
            return s_.share(s_.lane, s_.in_tile[0], s_.in_tile[1], s_.in_tile[2], s_.m, s_.m_tile, s_.n_tile,
                            s_.set, part);
        };
        std::vector<Halide::Var> index = s_.share.args();
        index.pop_back();
        s_.total = Func("total");
        s_.total(index) = share(0);
        if (plan_.task.parts > 1) {
            const RDom part(1, i32(plan_.task.parts - 1), "part");
            s_.total(index) += share(part);
        }

        // Only the Ascend layout pads its weights, so only it has elements that must be zeroed.
        if (problem_.layout == Layout::ascend) {
            out("grad_weight")(Halide::Var("element")) = cast(out("grad_weight").type(), 0);
        } else {
            leave_undefined(out("grad_weight"));
        }
        out("grad_weight")(element_at(weight_layout(problem_), output_channel(g, n.index, set), channel.index,
                                      tap[2], tap[1], tap[0])) =
            narrow(s_.total(lane, in_tile[0], in_tile[1], in_tile[2], m, m_tile, n_tile, set), problem_.dtype,
                   get_target());
        s_.result = out("grad_weight");
    }

    std::unique_ptr<GradientGeometry> geometry_;
    WeightGradientStages s_;
};

}  // namespace

GeneratedPipeline generate_weight_gradient(const Convolution &problem, const WeightGradientPlan &plan,
                                           const PipelineRequest &request) {
    return WeightGradientGenerator::build(problem, plan, request);
}

}  // namespace tilewright
