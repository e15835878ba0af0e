#include "problem/ops/series.h"

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/validate.h"

namespace tilewright {

void Range::visit(Keys &keys) {
    check_rank("input", input, 1, 1, "it is a start and a step");
    keys.count("count", count, "100");
    keys.count("first", first, "", -max_axis_extent);
}

std::vector<Sequential::Rule> Range::own_rules() const {
    return {computes(), {equal(SizeOf(*this)(input[0]), 2), "input", "it is a start and a step"}};
}

std::vector<Operand> Range::operands() const {
    return {dense_operand("input", Role::source, dtype, {2}),
            dense_operand("output", Role::result, dtype, {SizeOf(*this)(count)})};
}

void CumSum::visit(Keys &keys) {
    check_rank("input", input, 3, 3, "it is outer x the axis to sum along x inner");
    keys.flag("exclusive", exclusive);
    keys.flag("reverse", reverse);
}

std::vector<Sequential::Rule> CumSum::own_rules() const {
    return {computes()};
}

std::vector<Operand> CumSum::operands() const {
    const Sizes shape = SizeOf(*this)(input);
    return {dense_operand("input", Role::source, dtype, shape),
            dense_operand("output", Role::result, dtype, shape)};
}

void Random::visit(Keys &keys) {
    check_rank("input", input, 1, 1, "it is one seed");
    keys.count("count", count, "100");
    keys.integer("stream", stream, 0);
}

std::vector<Sequential::Rule> Random::own_rules() const {
    return {{dtype == DataType::i64 ? 1 : 0, "dtype", "a seed is i64"},
            {equal(SizeOf(*this)(input[0]), 1), "input", "it is one seed"}};
}

std::vector<Operand> Random::operands() const {
    return {dense_operand("input", Role::source, dtype, {1}),
            dense_operand("output", Role::result, DataType::f32, {SizeOf(*this)(count)})};
}

}  // namespace tilewright
