// This is the tuned form of the bias gradient. It adds up each channel of the output's gradient, first within
// parts of the tensor and then over those. The sums are in f64, since millions of equal terms would all round
// the same way, and reading the tensor takes longer than widening it.
#include "generators/ieee.h"
#include "schedules/tiled/kernel_generator.h"
#include "schedules/tiled/scheduler.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

class BiasGradientGenerator : public KernelGenerator<BiasGradientGenerator, WeightGradientPlan> {
public:
    void generate() {
        const BiasSum sizes(problem_, plan_);
        const TensorLayout layout = result_layout(problem_);
        const Contraction product = make_contraction(problem_);
        BiasStages s;
        s.is_planar = layout.is_planar();

        // The spatial axes can be read as one range of positions. The exception is the Ascend layout, whose
        // depth lies outside its blocks of channels.
        const auto gradient = [&](const Expr &image, const Expr &position) {
            const Expr plane = i32(product.height.positions * product.width.positions);
            const bool is_split = problem_.layout == Layout::ascend && problem_.spatial_rank() == 3;
            TensorLayout flat = layout;
            flat.axes = {layout.axes[0], layout.axes[1], layout.axes[2], layout.axes.back()};
            flat.axes.back().span = is_split ? layout.axes[3].span : layout.axes[2].span;
            const BufferIndex at = element_at(flat, {image, s.channel, is_split ? position / plane : 0,
                                                     is_split ? position % plane : position});
            return cast<double>(widen(in("grad_output")(at), problem_.dtype, get_target()));
        };

        // In a planar tensor, each lane of a vector has a sum of its own.
        const int lanes = s.is_planar ? i32(sizes.lanes) : 1;
        RDom r({{0, i32(ceil_div(sizes.part_positions, lanes))}, {0, i32(sizes.part_images)}}, "position");
        const Expr image = s.part / i32(sizes.image_parts) * i32(sizes.part_images) + r.y;
        const Expr position =
            s.part % i32(sizes.image_parts) * i32(sizes.part_positions) + r.x * lanes + s.lane;
        r.where(image < i32(sizes.images) && position < i32(sizes.positions));
        s.position = r.x;
        s.image = r.y;
        s.parts = Func("parts");
        s.parts(s.lane, s.channel, s.part) = Expr(0.0);
        s.parts(s.lane, s.channel, s.part) += gradient(image, position);

        const RDom each({{0, lanes}, {0, i32(sizes.parts())}}, "each");
        out("grad_bias")(s.channel) = narrow(ieee::to_single(Halide::sum(s.parts(each.x, s.channel, each.y))),
                                             problem_.bias_type(), get_target());

        bound({"grad_output", "grad_bias"});
        tilewright::schedule(s, sizes);
    }
};

}  // namespace

GeneratedPipeline generate_bias_gradient(const Convolution &problem, const WeightGradientPlan &plan,
                                         const PipelineRequest &request) {
    return BiasGradientGenerator::build(problem, plan, request);
}

}  // namespace tilewright
