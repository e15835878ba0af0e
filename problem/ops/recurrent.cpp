#include "problem/ops/recurrent.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/steps_text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto direction_words = std::to_array<Spelling<Recurrent::Direction>>({
    {"forward", Recurrent::forward},
    {"reverse", Recurrent::reverse},
    {"bidirectional", Recurrent::bidirectional},
});

void visit_activation(Keys &keys, std::string_view name, Chain &chain, const char *unstated) {
    const auto read = [&](std::string_view text) {
        chain = parse_chain(text, DataType::f32, keys);
        if (chain.empty() || !chain.operands.empty() || chain.has_integer_steps()) {
            refuse("an activation is one or more steps in f32, with no operands");
        }
    };
    keys.key({name, unstated, read, [&] { return chain_text(chain, DataType::f32, keys); }});
}

}  // namespace

void Recurrent::visit(Keys &keys) {
    check_rank("input", input, 3, 3, "it is sequences x time steps x the gates of each direction");
    keys.word("direction", direction, direction_words, forward);
    if (kind != rnn) {
        visit_activation(keys, "gate_steps", gate_steps, "sigmoid");
    }
    visit_activation(keys, "steps", steps, "tanh");
    if (kind == gru) {
        keys.flag("reset_first", resets_first);
    }
    if (kind == lstm) {
        visit_activation(keys, "cell_steps", cell_steps, "tanh");
        keys.flag("peepholes", has_peepholes);
        keys.flag("coupled", is_coupled);
    }
    keys.flag("masked", is_masked);
}

void Recurrent::check(int64_t /*most_elements*/) const {
    require(*this, dtype == DataType::f32, "dtype", "must be f32");
    require(*this, layout == Layout::channels_first, "layout", "this op's tensors are row-major");
    require(*this, input[2] % (directions() * gates()) == 0, "input",
            fmt::format("its last extent must be {} times the hidden size", directions() * gates()));
    check_operands_are_flat(*this);
}

void Recurrent::check_dynamic() const {
    require(*this, !tilewright::is_dynamic(*this, input[2]), "input", "its last extent must be known");
}

Sizes Recurrent::output_sizes() const {
    const SizeOf size(*this);
    return {size(input[0]), size(input[1]), parts() * directions() * units()};
}

std::vector<Operand> Recurrent::operands() const {
    const Sizes output = output_sizes();
    std::vector<Operand> all = {
        dense_operand("input", Role::source, dtype, SizeOf(*this)(input)),
        dense_operand("hidden_weight", Role::other, dtype, {directions(), gates() * units(), units()}),
        dense_operand("hidden_bias", Role::other, dtype, {directions(), gates() * units()}),
        dense_operand("initial", Role::other, dtype, {output[0], output[2]}),
    };
    if (has_peepholes) {
        all.push_back(dense_operand("peepholes", Role::other, dtype, {directions(), 3 * units()}));
    }
    if (is_masked) {
        all.push_back(dense_operand("mask", Role::other, DataType::boolean, {output[0], output[1]}));
    }
    all.push_back(dense_operand("output", Role::result, dtype, output));
    return all;
}

double Recurrent::flops() const {
    return 2 * static_cast<double>(saturating_product(input)) * static_cast<double>(units());
}

}  // namespace tilewright
