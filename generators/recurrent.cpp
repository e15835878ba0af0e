// With x for a gate's input, and R h for its product with the hidden values:
//
//   rnn    h' = tanh(x + R h)
//
//   gru    r, z = sigmoid(x + R h)
//          n    = tanh(x + r (R h)), or tanh(x + R (r h)) if it resets first
//          h'   = (1 - z) n + z h
//
//   lstm   i, f, o = sigmoid(x + R h), where a peephole adds a share of c, or for o one of c'
//          c'      = f c + i tanh(x + R h)
//          h'      = o tanh(c')
#include "generators/recurrent.h"

#include "generators/chain.h"
#include "generators/ieee.h"

namespace tilewright {
namespace {

using Halide::Expr;
using ieee::add, ieee::multiply, ieee::subtract;

Expr gate_sum(const UnitInputs &unit, int gate) {
    return add(unit.input(gate), unit.product(gate));
}

Expr next_of_gru(const Recurrent &problem, const UnitInputs &unit) {
    const Expr r = apply_chain(problem.gate_steps, gate_sum(unit, 0), {});
    const Expr z = apply_chain(problem.gate_steps, gate_sum(unit, 1), {});
    const Expr recalled = problem.resets_first ? unit.product(2) : multiply(r, unit.product(2));
    const Expr n = apply_chain(problem.steps, add(unit.input(2), recalled), {});
    return add(multiply(subtract(1.0F, z), n), multiply(z, unit.hidden));
}

Halide::Tuple next_of_lstm(const Recurrent &problem, const UnitInputs &unit) {
    const auto gate = [&](int number, int peephole, const Expr &cell) {
        const Expr sum = gate_sum(unit, number);
        return apply_chain(problem.gate_steps,
                           problem.has_peepholes ? add(sum, multiply(unit.peephole(peephole), cell)) : sum,
                           {});
    };
    const Expr i = gate(0, 0, unit.cell);
    const Expr f = problem.is_coupled ? subtract(1.0F, i) : gate(1, 1, unit.cell);
    const Expr c =
        add(multiply(f, unit.cell), multiply(i, apply_chain(problem.steps, gate_sum(unit, 2), {})));
    return {multiply(gate(3, 2, c), apply_chain(problem.cell_steps, c, {})), c};
}

}  // namespace

Halide::Tuple next_state(const Recurrent &problem, const UnitInputs &unit) {
    switch (problem.kind) {
    case Recurrent::lstm: return next_of_lstm(problem, unit);
    case Recurrent::gru: return Halide::Tuple(next_of_gru(problem, unit));
    case Recurrent::rnn: break;
    }
    return Halide::Tuple(apply_chain(problem.steps, gate_sum(unit, 0), {}));
}

Expr reset_hidden(const Recurrent &problem, const UnitInputs &unit) {
    return multiply(apply_chain(problem.gate_steps, gate_sum(unit, 0), {}), unit.hidden);
}

}  // namespace tilewright
