// conv_grad_weight (backprop-filter) pairs the output's gradient with the input that each weight has met:
//
//   grad_weight(k, i, c) = sum over the positions x and the images n of
//                          input(x * stride + k * dilation - padding, i, n) * grad_output(x, c, n)
//   grad_bias(c)         = sum over the positions x and the images n of  grad_output(x, c, n)
//
// k is a tap, c an output channel, and i an input channel of c's group.
//
// These sums can have millions of terms. In f32 the late ones would be lost against the running total, so
// they are added in f64.
#include "generators/coordinates.h"
#include "generators/definitions.h"
#include "generators/ieee.h"
#include "generators/numerics.h"
#include "generators/padding.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

SumOfProducts conv_grad_weight(const Problem &given, const Func &input, const Func &grad_output) {
    const auto &problem = given.get<Convolution>();
    const ConvShape shape(problem);
    const Point k = variables(problem.spatial_rank());
    const Point x = variables(problem.spatial_rank());
    const Var c("c"), i("i"), n("n");

    Func source("source"), gradient("gradient");
    source(at(x, c, n)) =
        cast<double>(factor(padded(input, shape.input, problem.mode)(at(x, c, n)), problem));
    gradient(at(x, c, n)) = cast<double>(factor(grad_output(at(x, c, n)), problem));

    // The sum runs over the positions, `r.point`, and the images, `r.index`.
    const SumDomain r(shape.output, shape.images);
    const Point tap = r.point * shape.stride + k * shape.dilation - shape.padding;
    const Expr group_start = c / shape.group_rows * shape.group_columns;

    Func sum("sum");
    sum(at(k, i, c)) += source(at(tap, group_start + i, r.index)) * gradient(at(r.point, c, r.index));

    Func grad_weight("grad_weight");
    grad_weight(at(k, i, c)) = rounded(ieee::to_single(sum(at(k, i, c))), problem.dtype);
    return {source, gradient, sum, r.domain, grad_weight, grad_weight};
}

Func conv_grad_bias(const Problem &given, const Func &grad_output) {
    const auto &problem = given.get<Convolution>();
    const ConvShape shape(problem);
    const SumDomain r(shape.output, shape.images);
    const Var c("c");

    const Expr total = sum(r.domain, cast<double>(widened(grad_output(at(r.point, c, r.index)))));
    Func grad_bias("grad_bias");
    grad_bias(c) = rounded(ieee::to_single(total), problem.bias_type());
    return grad_bias;
}

}  // namespace tilewright
