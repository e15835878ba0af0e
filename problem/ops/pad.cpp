#include "problem/ops/pad.h"

#include <cmath>

#include "problem/dimensions.h"
#include "problem/narrow_float.h"
#include "problem/operands.h"
#include "problem/shapes.h"
#include "problem/validate.h"

namespace tilewright {

void Pad::visit(Keys &keys) {
    check_rank("input", input, 1, 5, "a pad's input has 1 to 5 axes");
    // The entries are for the last axes.
    const auto read_padding = [&](std::string_view text) {
        padding = read_paddings(text, [&](std::string_view word) { return keys.read_number(word); });
        if (padding.size() > input.size()) {
            refuse("{} entries for {} axes; write each axis as p or begin:end", padding.size(), input.size());
        }
        padding.insert(padding.begin(), input.size() - padding.size(), {});
    };
    const auto write_padding = [&] {
        std::vector<std::string> entries = padding_texts(padding, keys);
        while (entries.size() > 1 && entries.front() == "0") {
            entries.erase(entries.begin());
        }
        return joined(entries);
    };
    keys.key({"padding", "0", read_padding, write_padding});
    allow_dynamic_padding(*this, padding, {.name = "", .least = -max_axis_extent}, keys);
    keys.word("mode", mode, mode_words, PadMode::constant);
    float ignored = 0;  // A gradient takes the keys of its forward op, and does not depend on this one.
    keys.real("value", is_gradient() ? ignored : value);
}

void Pad::check(int64_t most_elements) const {
    check_floating(*this);
    check_size("input", input, element_count(input), most_elements);
    for (size_t axis = 0; axis < input.size(); ++axis) {
        check_padding_fits(*this, padding[axis], mode, input[axis]);
    }
    require(*this, value == 0 || mode == PadMode::constant, "value", "only mode=constant fills with a value");
    require(*this, !std::isfinite(value) || !std::isinf(round_to(value, dtype)), "value",
            fmt::format("overflows {}", word_for(dtype, dtype_words)));
    const Shape output = output_shape(*this);
    check_size("output", output, element_count(output), most_elements);
}

Sizes Pad::output_sizes() const {
    return Dimensions(*this).output;
}

std::vector<Operand> Pad::operands() const {
    const Dimensions sizes(*this);
    return {
        dense_operand(is_gradient() ? "grad_output" : "input", Role::source, dtype, sizes.source, layout),
        dense_operand(is_gradient() ? "grad_input" : "output", Role::result, dtype, sizes.result, layout)};
}

std::vector<ShapeRule> Pad::rules() const {
    const Dimensions sizes(*this);
    std::vector<ShapeRule> all;
    for (size_t axis = 0; axis < input.size(); ++axis) {
        add_padding_rules(all, sizes.padding[axis], mode, sizes.input[axis]);
    }
    return all;
}

void Pad::guess(const Guesser &guesser) {
    for (size_t axis = 0; axis < input.size(); ++axis) {
        guesser.guess_extent(axis, guess_padding(guesser, padding[axis], room_along(guesser, input[axis])));
    }
}

}  // namespace tilewright
