// A bound that allowed for the errors of all earlier time steps would soon allow anything. So where the
// kernel's result is known, each time step starts from the state that the kernel itself had reached.
#include "harness/check/ops/products.h"
#include "harness/check/ops/sequential.h"
#include "problem/text.h"

namespace tilewright {
namespace {

using Values = std::vector<Estimate>;

// The value goes on where the bound is lost, since a network's reference needs it.
Estimate stepped(StepFunction function, Values arguments) {
    const Estimate result = estimate_step(function, arguments);
    arguments.resize(3);
    return std::isinf(result.error)
               ? Estimate{step_value(function, arguments[0].value, arguments[1].value, arguments[2].value),
                          INFINITY}
               : result;
}

Estimate plus(const Estimate &a, const Estimate &b) {
    return stepped(StepFunction::add, {a, b});
}
Estimate times(const Estimate &a, const Estimate &b) {
    return stepped(StepFunction::mul, {a, b});
}
Estimate rest_of(const Estimate &share) {
    return stepped(StepFunction::sub, {{1}, share});
}
Estimate through(const Chain &chain, const Estimate &start) {
    return chain.evaluate(
        start, {}, [](double number, DataType /*type*/) { return Estimate{number}; },
        [](const ChainStep &step, const Values &arguments) { return stepped(step.function, arguments); });
}

// One direction of one time step of one sequence. A state is the hidden values, and then any cells.
struct ExactTimeStep {
    const Recurrent &op;
    const Operands &operands;
    int64_t direction, row;  // The row counts the time steps of all sequences.
    int64_t units = op.units();

    Estimate input(int64_t gate, int64_t unit) const {
        return operands.source.at(row * op.input[2] + (direction * op.gates() + gate) * units + unit);
    }

    Estimate product(int64_t gate, int64_t unit, const Values &values) const {
        const int64_t filter = (direction * op.gates() + gate) * units + unit;
        SumOfProducts sum;
        sum.add(operands.others[1].values[filter], {1});
        for (int64_t k = 0; k < units; ++k) {
            sum.add(operands.others[0].values[filter * units + k], values[k]);
        }
        return sum.total();
    }

    Estimate sum(int64_t gate, int64_t unit, const Values &values) const {
        return plus(input(gate, unit), product(gate, unit, values));
    }

    Values after(const Values &state) const {
        Values next(state.size());
        Values resets;
        Values reset_state;
        for (int64_t j = 0; j < units && op.kind == Recurrent::gru; ++j) {
            reset_state.push_back(
                times(resets.emplace_back(through(op.gate_steps, sum(0, j, state))), state[j]));
        }
        for (int64_t j = 0; j < units; ++j) {
            if (op.kind == Recurrent::rnn) {
                next[j] = through(op.steps, sum(0, j, state));
            } else if (op.kind == Recurrent::gru) {
                const Estimate z = through(op.gate_steps, sum(1, j, state));
                const Estimate n = through(
                    op.steps, op.resets_first ? sum(2, j, reset_state)
                                              : plus(input(2, j), times(resets[j], product(2, j, state))));
                next[j] = plus(times(rest_of(z), n), times(z, state[j]));
            } else {
                const Estimate &c = state[units + j];
                const Estimate i = lstm_gate(0, j, state, c);
                const Estimate f = op.is_coupled ? rest_of(i) : lstm_gate(1, j, state, c);
                next[units + j] = plus(times(f, c), times(i, through(op.steps, sum(2, j, state))));
                next[j] =
                    times(lstm_gate(3, j, state, next[units + j]), through(op.cell_steps, next[units + j]));
            }
        }
        return next;
    }

    Estimate lstm_gate(int64_t gate, int64_t unit, const Values &state, const Estimate &cell) const {
        Estimate total = sum(gate, unit, state);
        if (op.has_peepholes) {
            const int64_t peephole = (3 * direction + std::min<int64_t>(gate, 2)) * units + unit;
            total = plus(total, times(operands.others[3].at(peephole), cell));
        }
        return through(op.gate_steps, total);
    }
};

}  // namespace

ReferenceShapes shapes_of(const Recurrent &op) {
    return {op.input, {}, {op.input[0], op.input[1], op.input[2] / op.gates() * op.parts()}};
}

Estimator estimator(const Recurrent &op, const Operands &operands, int /*output*/) {
    const Shape shape = shapes_of(op).result;
    const int64_t length = shape[1];
    const int64_t units = op.units();
    Values result(element_count(shape));
    for (int64_t run = 0; run < shape[0] * op.directions(); ++run) {
        const int64_t sequence = run / op.directions();
        const int64_t direction = run % op.directions();
        const auto place = [&](int64_t row, int64_t i) {
            return row * shape[2] + (i / units * op.directions() + direction) * units + i % units;
        };
        Values state(op.parts() * units);
        for (int64_t i = 0; i < std::ssize(state); ++i) {
            state[i] = operands.others[2].at(place(sequence, i));
        }
        for (int64_t turn = 0; turn < length; ++turn) {
            const bool goes_back = op.direction == Recurrent::reverse || direction == 1;
            const int64_t row = sequence * length + (goes_back ? length - 1 - turn : turn);
            if (!op.is_masked || operands.others.back().values[row] != 0) {
                state = ExactTimeStep{op, operands, direction, row}.after(state);
            }
            for (int64_t i = 0; i < std::ssize(state); ++i) {
                result[place(row, i)] = state[i];
                state[i] = operands.result.values.empty() ? state[i] : operands.result.at(place(row, i));
            }
        }
    }
    return looking_up(shape, std::move(result));
}

void draw(Recurrent &op, Dice &dice, const DrawLimits &limits) {
    constexpr std::array activations = {"sigmoid",
                                        "tanh",
                                        "relu",
                                        "clamp(-0.5,0.5),tanh",
                                        "softsign",
                                        "leaky_relu(0.25)",
                                        "mul(0.5),add(1)",
                                        "hardsigmoid(0.25,0.5)"};
    std::string text(op.name());
    const auto draw_activation = [&](std::string_view key) {
        text += dice.one_in(3) ? fmt::format(" {}={}", key, activations.at(dice.between(0, 7))) : "";
    };
    draw_activation("steps");
    if (op.kind != Recurrent::rnn) {
        draw_activation("gate_steps");
    }
    if (op.kind == Recurrent::lstm) {
        draw_activation("cell_steps");
    }
    op = parse_problem(text + " input=1x1x12").get<Recurrent>();
    op.direction = dice.up_to(Recurrent::bidirectional);
    op.input = {dice.size(limits.extent / 2), dice.size(limits.extent / 2),
                op.directions() * op.gates() * dice.size(4 * limits.extent)};
    op.resets_first = op.kind == Recurrent::gru && dice.one_in(2);
    op.has_peepholes = op.kind == Recurrent::lstm && dice.one_in(3);
    op.is_coupled = op.kind == Recurrent::lstm && dice.one_in(4);
    op.is_masked = dice.one_in(3);
}

}  // namespace tilewright
