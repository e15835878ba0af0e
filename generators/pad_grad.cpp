// pad_grad undoes a pad's copying. Each element of the input receives the gradient of every padded element
// that was copied from it:
//
//   grad_input(x) = sum over the copies p of x of  grad_output(p)
//
// An element that is far from the borders has one copy, and one that was cropped has none. Each sum gathers
// its own terms, so no two threads ever add to the same element.
#include "generators/coordinates.h"
#include "generators/definitions.h"
#include "generators/ieee.h"
#include "generators/numerics.h"
#include "generators/padding.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;
using Halide::Func;

Func sum_of_copies(const Dimensions &sizes, PadMode mode, DataType type, const Func &grad_output) {
    const Copies copies(sizes, mode);
    const Point x = variables(sizes.input.size());

    // r counts the copies along each axis. A wide `replicate` pad makes thousands, so they add up in f64.
    const SumDomain r(copies.most(), 1);
    const Expr gradient = widened(grad_output(copies.position(x, r.point)));

    Func sum("sum_of_copies");
    sum(x) += cast<double>(select(copies.exists(x, r.point), gradient, 0.0F));

    Func grad_input("grad_input");
    grad_input(x) = rounded(ieee::to_single(sum(x)), type);
    return grad_input;
}

Func pad_grad(const Problem &given, const Func &grad_output) {
    const auto &problem = given.get<Pad>();
    return sum_of_copies(Dimensions(problem), problem.mode, problem.dtype, grad_output);
}

}  // namespace tilewright
