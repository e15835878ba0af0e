// conv_grad_input (backprop-input) and conv_transpose run a convolution backwards. Where `conv` gathers a
// window into one element, they spread that element over the window:
//
//   result(x, c, n) = sum over every position p and tap k with  p * stride + k * dilation - padding = x,
//                     and over the source channels i of c's group, of  source(p, i, n) * weight(k, c, i)
//
// The textbook way to compute this puts stride - 1 zeros between the source's elements, and convolves. We
// never multiply by such a zero, since that is wasted work, and would spread a NaN to outputs that do not
// depend on it. Instead we write x = q * stride + phase. All the x of one phase meet the same few taps, so
// each phase is a small convolution over q, with a stride of 1. phases.h works out which taps those are.
#include "generators/coordinates.h"
#include "generators/definitions.h"
#include "generators/epilogue.h"
#include "generators/numerics.h"
#include "generators/padding.h"
#include "generators/phases.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

// The formula above, followed by the epilogue of a `conv_transpose`.
SumOfProducts spread(const Convolution &problem, const Func &tensor, const Func &weight, const Func &bias,
                     const StepOperands &operands, const ZeroPoints &zero_points, DataType result_type) {
    const ConvShape shape(problem);
    const Point x = variables(problem.spatial_rank());
    const Point q = variables(problem.spatial_rank());
    const Point t = variables(problem.spatial_rank());
    const Var c("c"), n("n"), i("i"), phase("phase");
    const Phases phases(problem, phase);

    Func source("source");
    source(at(x, c, n)) =
        factor(padded(tensor, phases.source_extents(), PadMode::constant)(at(x, c, n)), problem);

    // Tap t of a phase is one of the kernel's own taps. A group's weights have a row for each output channel
    // of the forward op and a column for each input channel, so here c is a column and i is a row.
    const Point k = phases.kernel_index(t);
    const Expr group_start = c / shape.group_columns * shape.group_rows;
    Func weights("weights");
    const Expr stored = weight(at(k, c % shape.group_columns, group_start + i));
    weights(at(t, i, c, phase)) = factor(centred_weight(problem, stored, zero_points, c), problem);

    // The sum runs over the taps of the phase, `r.point`, and the channels of one group, `r.index`. Some
    // phases have fewer taps than others, and some have none.
    SumDomain r(phases.most_taps(), shape.group_rows);
    r.domain.where(phases.has_tap(r.point));

    Func sum("sum");
    sum(at(q, c, n, phase)) += source(at(q + phases.source_offset(r.point), group_start + r.index, n)) *
                               weights(at(r.point, r.index, c, phase));

    // The phases take turns along the result.
    const Expr total = sum(at(phases.position_of(x), c, n, phases.phase_of(x)));
    Func result("result");
    result(at(x, c, n)) = epilogue(problem, total, bias, operands, at(x, c, n), result_type);
    return {source, weights, sum, r.domain, result, result};
}

}  // namespace

SumOfProducts conv_transpose(const Problem &given, const Func &input, const Func &weight, const Func &bias,
                             const StepOperands &operands, const ZeroPoints &zero_points) {
    const auto &problem = given.get<Convolution>();
    const Func image = centred_input(problem, fused_input(problem, input, operands), zero_points);
    return spread(problem, image, weight, bias, operands, zero_points, problem.result_type());
}

SumOfProducts conv_grad_input(const Problem &given, const Func &grad_output, const Func &weight) {
    const auto &problem = given.get<Convolution>();
    if (problem.mode == PadMode::constant) {
        return spread(problem, grad_output, weight, Func(), {}, {}, problem.dtype);
    }
    // With a `padding_mode`, the forward op is a pad and then a convolution without padding. By the chain
    // rule, its gradient is that convolution's gradient, which stays in f32, and then the pad's.
    SumOfProducts stages = spread(problem, grad_output, weight, Func(), {}, {}, DataType::f32);
    stages.output = sum_of_copies(Dimensions(problem), problem.mode, problem.dtype, stages.result);
    return stages;
}

}  // namespace tilewright
