#include "generators/sizes.h"

#include <algorithm>
#include <stdexcept>

namespace tilewright {
namespace {

std::vector<SizeParameter> &parameters() {
    static std::vector<SizeParameter> made;
    return made;
}

std::vector<Halide::Expr> &bound_sizes() {
    static std::vector<Halide::Expr> given;
    return given;
}

// The formula in 64 bits, in which no product of valid extents overflows.
Halide::Expr evaluated(Size size) {
    using Halide::cast;
    if (size.is_known()) {
        return Halide::Expr(int64_t{size});
    }
    const auto &[op, operands] = *size.formula();
    const Halide::Expr a = evaluated(operands[0]);
    const Halide::Expr b = evaluated(operands[1]);
    switch (op) {
    case Size::Op::given: return cast<int64_t>(bound_sizes().at(operands[0].least()));
    case Size::Op::add: return a + b;
    case Size::Op::subtract: return a - b;
    case Size::Op::multiply: return a * b;
    case Size::Op::divide: return a / b;
    case Size::Op::remainder: return a % b;
    case Size::Op::ceil_div: return (a + b - 1) / b;
    case Size::Op::lesser: return min(a, b);
    case Size::Op::greater: return max(a, b);
    case Size::Op::below: return cast<int64_t>(a < b);
    case Size::Op::equal: return cast<int64_t>(a == b);
    case Size::Op::choose: return select(a != 0, b, evaluated(operands[2]));
    default: break;  // Of the others, a problem has only `gcd` and `inverse`.
    }
    throw std::invalid_argument(
        "a pipeline that works out its own sizes needs a known stride and dilation for a "
        "transposed op, and known channels for grouped weights with layout=ascend");
}

}  // namespace

Halide::Expr i32(Size size) {
    if (size.is_known()) {
        return i32(int64_t{size});
    }
    if (!bound_sizes().empty()) {
        return Halide::cast<int>(evaluated(size));
    }
    std::vector<SizeParameter> &made = parameters();
    auto found =
        std::ranges::find_if(made, [&](const SizeParameter &one) { return one.size.is_same_as(size); });
    if (found == made.end()) {
        found = made.insert(found, {size, Halide::Param<int>("size" + std::to_string(made.size()))});
    }
    // Knowing its sign lets Halide bound products with it, and divide by it without tests.
    return size.least() >= 0 ? max(found->parameter, size.least() > 0 ? 1 : 0)
                             : Halide::Expr(found->parameter);
}

std::vector<SizeParameter> take_size_parameters() {
    return std::exchange(parameters(), {});
}

void bind_sizes(std::vector<Halide::Expr> given) {
    bound_sizes() = std::move(given);
}

}  // namespace tilewright
