#include "problem/size_bounds.h"

#include "problem/formula_walk.h"

namespace tilewright {
namespace {

SizeRange product_range(SizeRange a, SizeRange b) {
    if (a.least.least() >= 0 && b.least.least() >= 0) {
        return {a.least * b.least, a.most * b.most};
    }
    const Sizes corners = {a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most};
    return {lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3])),
            greater(greater(corners[0], corners[1]), greater(corners[2], corners[3]))};
}

// A product or a quotient of real numbers is at its least and its most at corners too. They have no `lesser`.
SizeRange real_corners(Size::Op op, SizeRange a, SizeRange b) {
    const auto negated = [](Size real) {
        return Size::formula(Size::Op::real_multiply, real, Size::real(-1));
    };
    SizeRange range = {negated(Size::formula(op, a.least, b.least)), Size::formula(op, a.least, b.least)};
    for (const Size corner : {Size::formula(op, a.least, b.most), Size::formula(op, a.most, b.least),
                              Size::formula(op, a.most, b.most)}) {
        range = {Size::formula(Size::Op::real_greater, range.least, negated(corner)),
                 Size::formula(Size::Op::real_greater, range.most, corner)};
    }
    return {negated(range.least), range.most};
}

}  // namespace

SizeRange SizeBounds::of(Size size) {
    visit_formulas(
        size, [&](const Formula &formula) { return ranges_.contains(&formula); },
        [&](const Formula &formula) { ranges_.emplace(&formula, range_of(formula)); });
    return known_range(size);
}

SizeRange SizeBounds::range_of(const Formula &formula) const {
    const auto &[op, operands] = formula;
    const Size own = Size::formula(op, operands[0], operands[1], operands[2]);
    if (op == Size::Op::given) {
        return range_of_(own);
    }
    const SizeRange a = known_range(operands[0]);
    const SizeRange b = known_range(operands[1]);
    const SizeRange c = known_range(operands[2]);
    const auto is_unchanged = [&](Size operand) {
        return known_range(operand).is_exact() && known_range(operand).most.is_same_as(operand);
    };
    if (std::ranges::all_of(operands, is_unchanged)) {
        return {own, own};
    }
    const Size least_dividend = greater(a.least, 0);
    const SizeRange divisor = {greater(b.least, 1), greater(b.most, 1)};
    switch (op) {
    case Size::Op::add: return {a.least + b.least, a.most + b.most};
    case Size::Op::subtract: return {a.least - b.most, a.most - b.least};
    case Size::Op::multiply: return product_range(a, b);
    case Size::Op::divide:
        return {choose(below(a.least, 0), a.least, least_dividend / divisor.most),
                greater(a.most, 0) / divisor.least};
    case Size::Op::ceil_div: {
        // An extent that is cut evenly into parts of at most some length has none that is longer.
        const Formula *parts = operands[1].formula();
        const bool is_even_cut =
            parts != nullptr && parts->op == op && parts->operands[0].is_same_as(operands[0]);
        const Size most = ceil_div(greater(a.most, 0), divisor.least);
        return {choose(below(a.least, 0), a.least, ceil_div(least_dividend, divisor.most)),
                is_even_cut ? lesser(most, known_range(parts->operands[1]).most) : most};
    }
    case Size::Op::lesser: return {lesser(a.least, b.least), lesser(a.most, b.most)};
    case Size::Op::greater: return {greater(a.least, b.least), greater(a.most, b.most)};
    case Size::Op::remainder:
    case Size::Op::inverse: return {lesser(a.least, 0), divisor.most - 1};
    case Size::Op::gcd: return {0, greater(a.most, b.most)};
    case Size::Op::below: return {below(a.most, b.least), below(a.least, b.most)};
    case Size::Op::equal: return {0, 1};
    case Size::Op::choose: return {lesser(b.least, c.least), greater(b.most, c.most)};
    case Size::Op::real_multiply:
    case Size::Op::real_divide: return real_corners(op, a, b);
    default:  // The other operations on real numbers rise with their operands.
        return {Size::formula(op, a.least, b.least), Size::formula(op, a.most, b.most)};
    }
}

}  // namespace tilewright
