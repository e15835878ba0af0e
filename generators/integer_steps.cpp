// Halide assumes that a signed integer never overflows, and rounds its quotients down. So the arithmetic here
// is on the bits, as unsigned integers, and only comparisons see the sign.
#include "generators/integer_steps.h"

#include "generators/elements.h"
#include "generators/ieee.h"

namespace tilewright {
namespace {

using Halide::Expr;

Expr bits_of(const Expr &x) {
    return reinterpret(Halide::UInt(x.type().bits()), x);
}

Expr negated_if(const Expr &condition, const Expr &bits) {
    return select(condition, 0 - bits, bits);
}

Expr magnitude_bits(const Expr &x) {
    return negated_if(x < 0, bits_of(x));
}

// It has the dividend's sign. Like a quotient, it is zero if the divisor is.
Expr remainder_bits(const Expr &x, const Expr &y) {
    return negated_if(x < 0, magnitude_bits(x) % magnitude_bits(y));
}

// A negative power is a fraction, which is cut to zero, unless the base is 1 or -1.
Expr power_bits(const Expr &x, const Expr &y) {
    const Expr one = cast(bits_of(x).type(), 1);
    const std::optional<int64_t> known = Halide::Internal::as_const_int(y);
    Expr power = one;
    Expr square = bits_of(x);
    for (int bit = 0; bit < x.type().bits() && (!known || *known >> bit != 0); ++bit) {
        power = power * select((bits_of(y) >> bit & 1) != 0, square, one);
        square = square * square;
    }
    return select(y < 0 && magnitude_bits(x) != 1, 0, power);
}

}  // namespace

Expr apply_integer_step(const ChainStep &step, std::vector<Expr> arguments) {
    using F = StepFunction;
    const Expr &first = arguments.front();
    const Expr condition = first.type().is_float() ? !ieee::is_zero(first) : first != 0;
    const Halide::Type type = integer_type(step.type);
    for (Expr &argument : arguments) {
        argument = to_integer(argument, type);
    }
    const Expr &x = arguments.front();
    const Expr &y = arguments[std::min<size_t>(1, arguments.size() - 1)];
    const Expr &z = arguments.back();
    const auto of_bits = [&](const Expr &bits) { return reinterpret(type, bits); };
    const auto truth = [](const Expr &holds) { return select(holds, 1.0F, 0.0F); };

    switch (step.function) {
    case F::neg: return of_bits(0 - bits_of(x));
    case F::abs: return of_bits(magnitude_bits(x));
    case F::sign: return of_bits(negated_if(x < 0, cast(bits_of(x).type(), x != 0)));
    case F::relu: return max(x, 0);
    case F::add: return of_bits(bits_of(x) + bits_of(y));
    case F::sub: return of_bits(bits_of(x) - bits_of(y));
    case F::mul: return of_bits(bits_of(x) * bits_of(y));
    case F::div: return of_bits(negated_if((x < 0) != (y < 0), magnitude_bits(x) / magnitude_bits(y)));
    case F::fmod: return of_bits(remainder_bits(x, y));
    case F::mod: {
        const Expr rest = remainder_bits(x, y);
        return of_bits(select(rest != 0 && (x < 0) != (y < 0), rest + bits_of(y), rest));
    }
    case F::pow: return of_bits(power_bits(x, y));
    case F::min: return min(x, y);
    case F::max: return max(x, y);
    case F::bit_and: return x & y;
    case F::bit_or: return x | y;
    case F::bit_xor: return x ^ y;
    case F::eq: return truth(x == y);
    case F::lt: return truth(x < y);
    case F::le: return truth(x <= y);
    case F::gt: return truth(x > y);
    case F::ge: return truth(x >= y);
    case F::logical_not: return truth(x == 0);
    case F::logical_and: return truth(x != 0 && y != 0);
    case F::logical_or: return truth(x != 0 || y != 0);
    case F::logical_xor: return truth((x != 0) != (y != 0));
    case F::clamp: return min(max(x, y), z);
    case F::where: return select(condition, y, z);
    default: return x;  // The parser admits no other step but `identity`.
    }
}

}  // namespace tilewright
