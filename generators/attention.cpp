#include "generators/attention.h"

#include <cmath>

#include "generators/epilogue.h"
#include "generators/ieee.h"
#include "generators/sizes.h"
#include "generators/transcendental.h"
#include "problem/dynamic.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;

Expr scaled_query(const Expr &query, const Attention &problem) {
    const Expr channels = Halide::cast<double>(i32(SizeOf(problem)(problem.input.back())));
    return ieee::multiply(query, problem.scale
                                     ? ieee::constant(*problem.scale)
                                     : Halide::cast<float>(ieee::divide(Expr(1.0), sqrt(channels))));
}

Expr score_of(const Expr &product, const std::vector<Expr> &operands, const Expr &i, const Expr &j,
              const Attention &problem) {
    const Expr score = Halide::cast<float>(
        problem.chain.empty() ? product : apply_steps_to_sum(problem.chain, product, operands));
    return problem.is_causal
               ? ieee::choose(j - i32(SizeOf(problem)(problem.past)) <= i, score, ieee::constant(-INFINITY))
               : score;
}

AttentionStages attention(const AttentionInputs &inputs, const Attention &problem) {
    const Halide::Var c("c");
    const Halide::Var i("i");
    const Halide::Var j("j");
    const Halide::Var b("b");
    const Halide::RDom channel(0, i32(SizeOf(problem)(problem.input.back())), "channel");
    const Halide::RDom key(0, i32(problem.score_sizes().back()), "each_key");

    Func product("product");
    product(j, i, b) += scaled_query(inputs.query(channel, i, b), problem) * inputs.key(channel, j, b);

    std::vector<Expr> operands(inputs.operands.size());
    std::ranges::transform(inputs.operands, operands.begin(),
                           [&](const Func &operand) -> Expr { return operand(j, i, b); });
    Func score("score");
    score(j, i, b) = score_of(product(j, i, b), operands, i, j, problem);

    Func greatest("greatest");
    greatest(i, b) = ieee::constant(-INFINITY);
    greatest(i, b) = ieee::maximum(score(key, i, b), greatest(i, b));

    Func exponential("exponential");
    exponential(j, i, b) = transcendental::exp(ieee::subtract(score(j, i, b), greatest(i, b)));

    Func total("total");
    total(i, b) = 0.0F;
    total(i, b) = ieee::add(total(i, b), exponential(key, i, b));

    const Expr softmax = ieee::divide(exponential(j, i, b), total(i, b));
    const Expr is_zero_row = problem.zero_rows == Attention::masked
                                 ? ieee::equal(greatest(i, b), ieee::constant(-INFINITY))
                             : problem.zero_rows == Attention::nan ? ieee::is_nan(total(i, b))
                                                                   : Halide::Internal::const_false();
    Func weight("weight");
    weight(j, i, b) = ieee::choose(is_zero_row, ieee::constant(0), softmax);

    Func output("attended");
    output(c, i, b) += weight(key, i, b) * inputs.value(c, key, b);
    return {{score, greatest, exponential, total, weight}, output};
}

}  // namespace tilewright
