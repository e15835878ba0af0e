// Decides, before a Winograd weight gradient runs, whether the call must take direct sums in its place.
//
// Each position adds its gradient times its window to the result, but the transform's rounding error is that
// of its gradient times its whole tile. So for each output channel this adds up, over all positions,
//
//   signal = sum of (gradient * the window's largest magnitude)^2
//   noise  = sum of (gradient * the tile's largest magnitude)^2
//
// and rejects the call if the noise is far above the signal, as when a huge input meets only zero gradients.
// Deciding on sums lets a few uneven tiles pass where they do no harm, as at the edge of a zero background.
#include <cmath>

#include "schedules/passes/prefetch.h"
#include "schedules/tiled/fused_steps.h"
#include "schedules/tiled/gradient_view.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/magnitudes.h"
#include "schedules/tiling/plan/gradient_geometry.h"
#include "schedules/tiling/plan/winograd.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::reinterpret;
using Halide::Tuple;
using Halide::Var;

// The sums for one channel: its signal, its noise, and its gradient's largest magnitude.
Tuple added(const Tuple &a, const Tuple &b) {
    return {a[0] + b[0], a[1] + b[1], max(a[2], b[2])};
}

// Whether the root of the noise is over `ratio` times that of the signal, or is NaN.
Expr is_drowned(const Expr &signal, const Expr &noise, double ratio) {
    const auto magnitude = [](const Expr &sum) { return reinterpret<int>(sum) & Halide::Int(32).max(); };
    return magnitude(noise) >= std::bit_cast<int>(INFINITY) ||
           magnitude(noise * static_cast<float>(1 / (ratio * ratio))) > magnitude(signal);
}

class GradientGuardGenerator : public KernelGenerator<GradientGuardGenerator, WeightGradientPlan> {
public:
    void generate() {
        const GradientGeometry geometry(make_contraction(problem_, plan_), plan_);
        const Geometry &forward = geometry.forward;
        const Load input = [&](const BufferIndex &at) -> Expr { return in("input")(at); };
        s_ = define_magnitudes(problem_, forward, get_target(), source_reader(problem_, input, get_target()));
        define_scales();
        define_sums(geometry);
        define_verdict(geometry);
        bound({"input", "grad_output", "rejected"});
        apply_schedule(forward);
    }

    void add_passes(Halide::Pipeline &pipeline) const override { add_reading_ahead(pipeline); }

private:
    // The magnitudes are scaled up, so that the squares of small products do not underflow.
    void define_scales() {
        const Expr tile = s_.tiles(s_.output, s_.row, s_.phase, s_.set, s_.patch);
        const auto scaled = [&](const Expr &magnitude) {
            return select(s_.is_stored, reinterpret<float>(magnitude), 0.0F) *
                   std::ldexp(1.0F, greatest_gradient_operand_log2);
        };
        const Expr is_too_large = tile > magnitude_of_power(greatest_gradient_operand_log2);
        scales_(s_.output_index()) = {scaled(s_.window),
                                      scaled(select(is_too_large, Halide::Int(32).max(), tile))};
    }

    void define_sums(const GradientGeometry &geometry) {
        const Geometry &forward = geometry.forward;
        const Patch &tile = plan_.transform;
        output_ = RDom({{0, i32(tile.columns)},
                        {0, i32(forward.patch.columns)},
                        {0, i32(tile.rows)},
                        {0, i32(tile.planes)},
                        {0, i32(forward.patch.planes * forward.patch.rows)}},
                       "output");
        const RDom &r = output_;
        const Expr stored = gradient_element(
            problem_, forward, {s_.lane, {r[0], r[2], r[3]}, r[1], r[4], n_tile_, s_.set, s_.patch},
            [&](const BufferIndex &at) -> Expr { return in("grad_output")(at); });
        const Expr magnitude = magnitude_of(stored, problem_.dtype, get_target());
        const Tuple scales(scales_(r[1] * i32(tile.columns) + r[0], r[2], r[3], r[4], 0, s_.set, s_.patch));
        const auto square = [&](const Expr &scale) {
            const Expr product = strict_float(reinterpret<float>(magnitude) * scale);
            return product * product;
        };
        const std::vector<Var> of_patch = {s_.lane, n_tile_, s_.set, s_.patch};
        patch_sums_(of_patch) = {0.0F, 0.0F, 0};
        patch_sums_(of_patch) =
            added(patch_sums_(of_patch), {square(scales[0]), square(scales[1]), magnitude});

        const Size patches = forward.patches.positions();
        const Expr steps = i32(ceil_div(patches, geometry.guard_parts()));
        step_ = RDom(0, steps, "step");
        step_.where(part_ * steps + step_ < i32(patches));
        const std::vector<Var> of_part = {s_.lane, n_tile_, s_.set, part_};
        part_sums_(of_part) = {0.0F, 0.0F, 0};
        part_sums_(of_part) =
            added(part_sums_(of_part), patch_sums_(s_.lane, n_tile_, s_.set, part_ * steps + step_));

        const RDom part(0, i32(geometry.guard_parts()), "part");
        const std::vector<Var> of_channel = {s_.lane, n_tile_, s_.set};
        sums_(of_channel) = {0.0F, 0.0F, 0};
        sums_(of_channel) = added(sums_(of_channel), part_sums_(s_.lane, n_tile_, s_.set, part));
    }

    void define_verdict(const GradientGeometry &geometry) {
        const Geometry &forward = geometry.forward;
        channel_ = RDom({{0, i32(plan_.tile.n)}, {0, i32(forward.n_tiles)}, {0, i32(forward.product.sets)}},
                        "channel");
        const Tuple sums(sums_(channel_[0], channel_[1], channel_[2]));
        const Expr is_out_of_range =
            sums[2] > magnitude_of_power(greatest_gradient_operand_log2) ||
            (sums[2] > 0 && reinterpret<int>(sums[0]) < magnitude_of_power(least_transformed_log2));
        const Expr is_rejected =
            is_out_of_range || is_drowned(sums[0], sums[1], most_tile_ratio(forward.product));
        totals_() = {0.0F, 0.0F, 0};
        totals_() = added(totals_(), {sums[0], sums[1], cast<int>(is_rejected)});
        out("rejected")(Var("element")) =
            cast<float>(totals_()[2] != 0 || is_drowned(totals_()[0], totals_()[1], most_overall_ratio));
    }

    //   parallel for part of the patches, for set:
    //     for patch:
    //       find the magnitudes
    //       for output, for tile along N: add to the sums   in the order of the gradient's memory
    //   add up the parts in order, and decide
    void apply_schedule(const Geometry &forward) {
        const Var task("task");
        const int lanes = i32(plan_.tile.n);
        totals_.compute_root();
        sums_.compute_at(totals_, channel_[1]).bound(s_.lane, 0, lanes).vectorize(s_.lane);
        sums_.update().vectorize(s_.lane);
        part_sums_.compute_root().bound(s_.lane, 0, lanes).vectorize(s_.lane);
        part_sums_.update()
            .reorder(s_.lane, n_tile_, step_, s_.set, part_)
            .fuse(s_.set, part_, task)
            .parallel(task)
            .vectorize(s_.lane)
            .never_partition_all();
        patch_sums_.compute_at(part_sums_, step_.x)
            .hoist_storage(part_sums_, task)
            .bound(n_tile_, 0, i32(forward.n_tiles))
            .vectorize(s_.lane);
        for (const Var &single : {s_.set, s_.patch}) {
            patch_sums_.bound_extent(single, 1);
        }
        patch_sums_.update()
            .reorder(s_.lane, output_[0], n_tile_, output_[1], output_[2], output_[3], output_[4])
            .vectorize(s_.lane)
            .unroll(output_[0])
            .never_partition_all();
        tilewright::schedule(s_, scales_, forward, {part_sums_, step_.x}, {part_sums_, task});
    }

    MagnitudeStages s_;
    Var n_tile_{"n_tile"}, part_{"part"};
    RDom output_, step_, channel_;
    Func scales_{"scales"}, patch_sums_{"patch_sums"}, part_sums_{"part_sums"}, sums_{"sums"},
        totals_{"totals"};
};

}  // namespace

GeneratedPipeline generate_gradient_guard(const Convolution &problem, const WeightGradientPlan &plan,
                                          const PipelineRequest &request) {
    return GradientGuardGenerator::build(problem, plan, request);
}

}  // namespace tilewright
