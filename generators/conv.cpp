// conv slides a window of weights over the padded input:
//
//   output(x, c, n) = activation(sum(x, c, n) + bias(c))
//   sum(x, c, n)    = sum over the taps k, and over the input channels i of c's group, of
//                     input(x * stride + k * dilation - padding, i, n) * weight(k, i, c)
//
// x is a position and k a tap, each along all the spatial axes at once. c is a channel, and n an image.
#include "generators/coordinates.h"
#include "generators/definitions.h"
#include "generators/epilogue.h"
#include "generators/numerics.h"
#include "generators/padding.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

SumOfProducts conv(const Problem &given, const Func &input, const Func &weight, const Func &bias,
                   const StepOperands &operands, const ZeroPoints &zero_points) {
    const auto &problem = given.get<Convolution>();
    const ConvShape shape(problem);
    const Point x = variables(problem.spatial_rank());
    const Var c("c"), i("i"), n("n");

    // Both factors are widened to f32, or lose their zero points. The input continues beyond its edges.
    Func source("source"), weights("weights");
    const Func image = centred_input(problem, fused_input(problem, input, operands), zero_points);
    source(at(x, c, n)) = factor(padded(image, shape.input, problem.mode)(at(x, c, n)), problem);
    weights(at(x, i, c)) = factor(centred_weight(problem, weight(at(x, i, c)), zero_points, c), problem);

    // The sum runs over the taps, `r.point`, and the channels of one group, `r.index`.
    const SumDomain r(shape.kernel, shape.group_columns);
    const Point &k = r.point;
    const Point tap = x * shape.stride + k * shape.dilation - shape.padding;
    const Expr group_start = c / shape.group_rows * shape.group_columns;

    Func sum("sum");
    sum(at(x, c, n)) += source(at(tap, group_start + r.index, n)) * weights(at(k, r.index, c));

    const std::vector<Expr> element = at(x, c, n);
    Func output("output");
    output(element) = epilogue(problem, sum(element), bias, operands, element, problem.result_type());
    return {source, weights, sum, r.domain, output, output};
}

}  // namespace tilewright
