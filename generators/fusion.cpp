#include "generators/fusion.h"

#include "generators/chain.h"
#include "generators/ieee.h"
#include "generators/numerics.h"
#include "support/refusal.h"

namespace tilewright {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

std::vector<Expr> operands_at(const Chain &chain, std::span<const Func> operands,
                              const std::vector<Expr> &element) {
    std::vector<Expr> values;
    for (const auto &[kind, type, strides] : chain.operands) {
        std::vector<Expr> index(element.size(), 0);
        const int64_t varying_axes = kind == StepOperand::full            ? std::ssize(element)
                                     : kind == StepOperand::image_channel ? 2
                                                                          : 0;
        std::copy_n(element.rbegin(), varying_axes, index.rbegin());
        if (kind == StepOperand::channel) {
            index.rbegin()[1] = element.rbegin()[1];
        }
        const Expr value = operands[values.size()](index);
        values.push_back(widened(type == DataType::boolean ? value != 0 : value));
    }
    return values;
}

Func fused_input(const Convolution &problem, const Func &input, const StepOperands &operands) {
    const Fusion &fusion = problem.fusion;
    if (operands.size() != fusion.operand_count()) {
        refuse("the problem's steps have {} operands, and {} were given", fusion.operand_count(),
               operands.size());
    }
    if (!fusion.changes_input()) {
        return input;
    }
    const Point x = variables(problem.spatial_rank());
    const Var c("c"), n("n");
    Point original;
    for (size_t axis = 0; axis < x.size(); ++axis) {
        original.push_back(x[axis] / i32(fusion.upsampling_along(x.size() - 1 - axis)));
    }
    const std::vector<Expr> element = at(original, c, n);
    const Chain &chain = fusion.input_chain;

    Func fused("fused_input");
    fused(at(x, c, n)) =
        chain.empty()
            ? Expr(input(element))
            : rounded(apply_chain(chain, widened(input(element)), operands_at(chain, operands, element)),
                      problem.dtype);
    return fused;
}

Func moments(const Convolution &problem, const Func &output) {
    if (!problem.fusion.moments) {
        refuse("the problem has no key 'moments'");
    }
    const auto &[groups, epsilon] = *problem.fusion.moments;
    const Sizes shape = Dimensions(problem).output;
    const Expr group_channels = i32(shape[1] / groups);
    const Expr count = cast<double>(i32(product_of({shape.begin() + 2, shape.end()}))) * group_channels;
    const Var group("group"), c("c"), n("n"), which("which");

    const SumDomain r(ConvShape(problem).output, group_channels);
    const Expr value = cast<double>(widened(output(at(r.point, group * group_channels + r.index, n))));
    Func sum("group_sum"), squares("group_squares");
    sum(group, n) += value;
    const Expr deviation = ieee::subtract(value, ieee::divide(sum(group, n), count));
    squares(group, n) += ieee::multiply(deviation, deviation);
    sum.compute_root();
    squares.compute_root();

    const Expr mean = ieee::divide(sum(c / group_channels, n), count);
    const Expr variance = ieee::divide(squares(c / group_channels, n), count);
    const Expr inverse = ieee::divide(Expr(1.0), ieee::sqrt(ieee::add(variance, Expr(double{epsilon}))));
    Func both("moments");
    both(c, n, which) = ieee::choose(which == 0, ieee::to_single(mean), ieee::to_single(inverse));
    return both;
}

}  // namespace tilewright
