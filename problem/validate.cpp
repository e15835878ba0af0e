#include "problem/validate.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/text.h"

namespace tilewright {

void validate(const Op &op, int64_t most_elements) {
    if (op.is_dynamic()) {
        validate(typical(problem_of(op)), max_flat_elements);
        op.check_dynamic();
        return;
    }
    if (op.layout == Layout::channels_last && op.input.size() < 3) {
        refuse("layout=channels_last: needs 3 or more axes, and input={} has {}", shape_text(op.input),
               op.input.size());
    }
    require(op, op.layout != Layout::ascend || dynamic_cast<const Convolution *>(&op) != nullptr, "layout",
            "applies to convolutions only");
    for (const Number &number : numbers_of(op)) {
        const int64_t value = *number.value;
        if (number.least >= 0 && !number.needs_typical_value) {
            check_range(op, number.slot.key, {&value, 1}, number.least);
        } else if (value < number.least || value > max_axis_extent) {
            refuse("{}: {} is not between {} and {}", key_text(op, number.slot.key), value, number.least,
                   max_axis_extent);
        }
    }
    op.check(most_elements);
}

void require(const Op &op, bool holds, std::string_view key, std::string_view rule) {
    if (!holds) {
        refuse("{}: {}", key_text(op, key), rule);
    }
}

void check_range(const Op &op, std::string_view key, std::span<const int64_t> values, int64_t least) {
    for (const int64_t value : values) {
        require(op, value >= least, key, least == 1 ? "must be positive" : "must not be negative");
        if (value > max_axis_extent) {
            refuse("{}: {} is too large; the limit is {}", key_text(op, key), value, max_axis_extent);
        }
    }
}

void check_rank(std::string_view key, const Shape &shape, size_t least, size_t most, std::string_view rule) {
    if (shape.size() < least || shape.size() > most) {
        refuse("{} has {}: {}", key, shape.size() == 1 ? "1 axis" : fmt::format("{} axes", shape.size()),
               rule);
    }
}

void check_one_per_axis(size_t entries, const Shape &input) {
    if (entries != input.size()) {
        refuse("needs one entry for each of the input's {} axes, and has {}", input.size(), entries);
    }
}

void check_floating(const Op &op) {
    require(op, is_floating(op.dtype), "dtype", fmt::format("{} takes f32, f16 or bf16", op.name()));
}

void check_own_rules(const Op &op) {
    for (const auto &[holds, key, words] : op.own_rules()) {
        require(op, holds != 0, key, words);
    }
}

void check_size(std::string_view key, const Shape &shape, Size elements, int64_t most_elements) {
    if (elements > most_elements || std::ranges::max(shape) > max_axis_extent) {
        refuse("{}={}: too large; a tensor holds at most {} elements, and an axis {}", key, shape_text(shape),
               most_elements, max_axis_extent);
    }
}

void check_operands_are_flat(const Op &op) {
    for (const Operand &operand : op.operands()) {
        if (greater(operand.elements, product_of(operand.shape)) > max_flat_elements) {
            refuse("{} is too large; it may hold and span at most {} elements", operand.name,
                   max_flat_elements);
        }
    }
}

}  // namespace tilewright
