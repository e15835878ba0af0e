#include "problem/ops/selection.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

Operand count_operand() {
    return dense_operand("count", Role::second_result, DataType::i64, {1});
}

}  // namespace

void TopK::visit(Keys &keys) {
    check_rank("input", input, 3, 3, "it is outer x the axis to search x inner");
    keys.count("k", k, "5");
    keys.flag("largest", largest, true);
}

std::vector<Sequential::Rule> TopK::own_rules() const {
    const SizeOf size(*this);
    return {computes(), {at_most(size(k), size(input[1])), "k", "is more than the axis holds"}};
}

std::vector<Operand> TopK::operands() const {
    const SizeOf size(*this);
    const Sizes best = {size(input[0]), size(k), size(input[2])};
    return {dense_operand("input", Role::source, dtype, size(input)),
            dense_operand("output", Role::result, dtype, best),
            dense_operand("indices", Role::second_result, DataType::i64, best)};
}

void NonZero::visit(Keys & /*keys*/) {
    check_rank("input", input, 1, 8, "no tensor has more than 8 axes");
}

std::vector<Sequential::Rule> NonZero::own_rules() const {
    return {{dtype == DataType::boolean ? 1 : 0, "dtype", "must be bool"}};
}

std::vector<Operand> NonZero::operands() const {
    const Sizes shape = SizeOf(*this)(input);
    return {dense_operand("input", Role::source, dtype, shape),
            dense_operand("output", Role::result, DataType::i64, {product_of(shape), std::ssize(shape)}),
            count_operand()};
}

void Suppress::visit(Keys &keys) {
    check_rank("input", input, 3, 3, "it is images x boxes x 4");
    keys.count("classes", classes, "1");
    keys.count("most", most, "100");
    keys.flag("centred", centred);
}

std::vector<Sequential::Rule> Suppress::own_rules() const {
    return {{dtype == DataType::f32 ? 1 : 0, "dtype", "must be f32"},
            {equal(SizeOf(*this)(input[2]), 4), "input", "a box is four numbers"}};
}

std::vector<Operand> Suppress::operands() const {
    const SizeOf size(*this);
    const Size images = size(input[0]);
    const Size rows = images * size(classes) * lesser(size(most), size(input[1]));
    return {dense_operand("input", Role::source, dtype, size(input)),
            dense_operand("order", Role::indices, DataType::i64, {images, size(classes), size(input[1])}),
            dense_operand("candidates", Role::indices, DataType::i64, {images, size(classes)}),
            dense_operand("threshold", Role::other, dtype, {1}),
            dense_operand("output", Role::result, DataType::i64, {rows, 3}),
            count_operand()};
}

}  // namespace tilewright
