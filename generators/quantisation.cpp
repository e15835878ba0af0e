#include "generators/quantisation.h"

#include "generators/chain.h"
#include "generators/coordinates.h"
#include "support/refusal.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

Expr zero_point_of(std::optional<int64_t> stated, const Func &given, const Expr &index) {
    if (!stated && !given.defined()) {
        refuse("the problem takes a zero point as a tensor, and none was given");
    }
    return wrapping(stated ? Expr(i32(*stated)) : Expr(given(index)));
}

}  // namespace

Expr wrapping(const Expr &value) {
    return value.type().is_uint() ? Halide::cast<uint32_t>(value)
                                  : Halide::reinterpret<uint32_t>(Halide::cast<int32_t>(value));
}

Func centred_input(const Convolution &problem, const Func &input, const ZeroPoints &zero_points) {
    if (!problem.is_quantised()) {
        return input;
    }
    const Point x = variables(input.dimensions());
    Func centred("centred");
    centred(x) =
        wrapping(input(x)) - zero_point_of(problem.quantisation.input_zero_point, zero_points.input, 0);
    return centred;
}

Expr centred_weight(const Convolution &problem, const Expr &weight, const ZeroPoints &zero_points,
                    const Expr &output_channel) {
    return problem.is_quantised() ? wrapping(weight) - zero_point_of(problem.quantisation.weight_zero_point,
                                                                     zero_points.weight, output_channel)
                                  : weight;
}

// None of the output's types is converted in a way that depends on the target.
Expr requantised(const Convolution &problem, const Expr &sum, const std::vector<Expr> &operands) {
    return apply_and_store(problem.fusion.chain, Halide::reinterpret<int32_t>(sum), operands,
                           problem.result_type(), Halide::Target());
}

}  // namespace tilewright
