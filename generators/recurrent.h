// One time step of an RNN, a GRU or an LSTM, for one unit of one sequence.
#pragma once

#include <functional>

#include <Halide.h>

#include "problem/ops/recurrent.h"

namespace tilewright {

struct UnitInputs {
    using OfGate = std::function<Halide::Expr(int gate)>;

    OfGate input;
    OfGate product;   // Of the hidden weights and the hidden values, plus the hidden bias.
    OfGate peephole;  // An LSTM's input, forget and output gates are 0, 1 and 2 here.
    Halide::Expr hidden, cell;
};

// It has a value for each part of the state.
Halide::Tuple next_state(const Recurrent &problem, const UnitInputs &unit);

// If a GRU resets first, the product of its last gate takes these in the place of the hidden values.
Halide::Expr reset_hidden(const Recurrent &problem, const UnitInputs &unit);

}  // namespace tilewright
