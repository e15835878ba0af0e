// `rnn`, `gru` and `lstm`: the part of a recurrent layer that must run one time step after another.
//
// The input is N x T x (D * G * H): for each sequence and time step, the products of the layer's own input
// with the weights of D directions, G gates and H units. The output is N x T x (S * D * H), and holds the
// *state* after each time step. Its S parts are the hidden values and, in an LSTM, the cells.
#pragma once

#include "problem/keys.h"
#include "problem/steps.h"

namespace tilewright {

struct Recurrent : Op {
    enum Kind { rnn, gru, lstm } kind = rnn;
    static constexpr auto names = std::to_array<Spelling<Kind>>({{"rnn", rnn}, {"gru", gru}, {"lstm", lstm}});

    enum Direction { forward, reverse, bidirectional } direction = forward;

    // The activations of the gates, of the new value that they let in, and of an LSTM's cells.
    Chain gate_steps, steps, cell_steps;

    bool resets_first = false;  // A GRU's reset gate scales the hidden values, and not their product.
    bool has_peepholes = false;
    bool is_coupled = false;  // An LSTM forgets as much as it lets in.
    bool is_masked = false;   // A sequence keeps its state over the time steps at which a mask is false.

    bool operator==(const Recurrent &) const = default;

    int64_t directions() const { return direction == bidirectional ? 2 : 1; }
    int64_t gates() const { return kind == lstm ? 4 : kind == gru ? 3 : 1; }
    int64_t parts() const { return kind == lstm ? 2 : 1; }
    int64_t units() const { return input[2] / directions() / gates(); }

    std::string_view name() const override { return word_for(kind, names); }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    void check_dynamic() const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    double flops() const override;
};

}  // namespace tilewright
