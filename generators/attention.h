// Scaled dot-product attention. `i` counts queries, `j` keys, `c` a head's channels, and `b` the matrices of
// the batch.
#pragma once

#include <vector>

#include <Halide.h>

#include "problem/ops/attention.h"

namespace tilewright {

struct AttentionInputs {
    Halide::Func query;                  // (c, i, b), in f32, as are the next two.
    Halide::Func key, value;             // (c, j, b)
    std::vector<Halide::Func> operands;  // (j, i, b): the values that the steps read.
};

struct AttentionStages {
    std::vector<Halide::Func> of_row;  // The scores and their softmax, which a query's channels share.
    Halide::Func output;               // (c, i, b)
};

AttentionStages attention(const AttentionInputs &inputs, const Attention &problem);

// The tuned form shares these two parts of the formula.

Halide::Expr scaled_query(const Halide::Expr &query, const Attention &problem);

// What the steps and a causal mask make of the product of query i and key j.
Halide::Expr score_of(const Halide::Expr &product, const std::vector<Halide::Expr> &operands,
                      const Halide::Expr &i, const Halide::Expr &j, const Attention &problem);

}  // namespace tilewright
