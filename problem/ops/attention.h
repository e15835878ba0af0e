// `attention`: each query takes a mean of the values, weighted by the softmax of its scores.
//
//   score(i, j)  = steps(sum over c of scale * input(i, c) * key(j, c))
//   output(i, c) = sum over j of softmax(score(i, .))(j) * value(j, c)
//
// The input holds the queries. Each tensor is a batch of matrices, with a row for each position and a column
// for each channel of a head. Masks, biases and caps are all steps.
#pragma once

#include "problem/keys.h"
#include "problem/steps.h"

namespace tilewright {

struct Attention : Op {
    // Along a batch axis, each of these may have an extent that only divides the input's. One of its matrices
    // then serves several neighbouring ones of the input, as in grouped-query attention.
    Shape key, value;
    Shape input_strides, key_strides, value_strides, output_strides;  // A tensor without them is row-major.

    std::optional<float> scale;  // By default it is one over the root of the input's channels.
    Chain chain;                 // Its operands broadcast to the shape of the scores.

    // After the steps, a causal query i gives a score of -Inf to every key beyond number `past` + i.
    bool is_causal = false;
    int64_t past = 0;

    // The rows whose weights are zeros, in the place of the NaN that their softmax gives. A row is `masked`
    // if all of its scores are -Inf.
    enum ZeroRows { none, masked, nan } zero_rows = none;

    // These are the places of the tensors among `operands()`. The output is the last.
    enum Place : size_t { query_operand, key_operand, value_operand, first_step_operand };

    Sizes score_sizes() const;
    bool operator==(const Attention &) const = default;

    std::string_view name() const override { return "attention"; }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    std::vector<Rule> own_rules() const override;
    void guess(const Guesser &guesser) override;
    double flops() const override;
    std::optional<float> result_of_nothing() const override { return 0; }
};

}  // namespace tilewright
