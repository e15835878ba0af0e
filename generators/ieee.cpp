#include "generators/ieee.h"

#include <bit>
#include <cmath>

namespace tilewright::ieee {
namespace {

using Halide::Internal::Call;

Expr intrinsic(Halide::Type type, Call::IntrinsicOp op, const Expr &a, const Expr &b) {
    return Call::make(type, op, {a, b}, Call::PureIntrinsic);
}

// Bits are unsigned. Halide would turn a widened bf16's signed bits into a cast that overflows, take that
// never to happen, and "prove" tests of them in any loop that it trims.
Expr bits(const Expr &x) {
    return reinterpret(Halide::UInt(x.type().bits()), x);
}

Expr sign_mask(const Expr &x) {
    return Halide::Internal::make_const(bits(x).type(), uint64_t{1} << (x.type().bits() - 1));
}

// Without the sign they fit a signed integer, which x86 compares in one instruction.
Expr magnitude_bits(const Expr &x) {
    return cast(Halide::Int(x.type().bits()), bits(x) & ~sign_mask(x));
}

Expr infinity_bits(const Expr &x) {
    return x.type().bits() == 32 ? Expr(std::bit_cast<int32_t>(INFINITY))
                                 : Expr(std::bit_cast<int64_t>(double{INFINITY}));
}

}  // namespace

Expr add(const Expr &a, const Expr &b) {
    return intrinsic(a.type(), Call::strict_add, a, b);
}

Expr subtract(const Expr &a, const Expr &b) {
    return intrinsic(a.type(), Call::strict_sub, a, b);
}

// LLVM takes the result of Halide's own arithmetic to be finite, and would fold its product with a zero.
Expr multiply(const Expr &a, const Expr &b) {
    const Expr product = intrinsic(a.type(), Call::strict_mul, a, b);
    return is_constant_zero(a) || is_constant_zero(b)
               ? choose(ieee::is_finite(a) && ieee::is_finite(b), product, constant(NAN))
               : product;
}

Expr divide(const Expr &a, const Expr &b) {
    return intrinsic(a.type(), Call::strict_div, a, b);
}

Expr less(const Expr &a, const Expr &b) {
    return intrinsic(Halide::Bool(), Call::strict_lt, a, b);
}

// For some x86 targets Halide turns even its strict `a <= b` into `!(a > b)`, which is true of NaN.
Expr at_most(const Expr &a, const Expr &b) {
    return less(a, b) || equal(a, b);
}

Expr equal(const Expr &a, const Expr &b) {
    return intrinsic(Halide::Bool(), Call::strict_eq, a, b);
}

Expr maximum(const Expr &a, const Expr &b) {
    return choose(ieee::is_nan(a), a, choose(less(b, a), a, b));
}

Expr minimum(const Expr &a, const Expr &b) {
    return choose(ieee::is_nan(a), a, choose(less(a, b), a, b));
}

Expr at_least(const Expr &x, const Expr &least) {
    return intrinsic(x.type(), Call::strict_max, x, least);
}

Expr bounded(const Expr &x, const Expr &least, const Expr &most) {
    return intrinsic(x.type(), Call::strict_min, at_least(x, least), most);
}

// LLVM would merge this rounding with a later one to f16, and leave the two to a function of libgcc. Setting
// the sign bit again changes nothing, but hides where the value came from.
Expr to_single(const Expr &x) {
    return Halide::reinterpret<float>(bits(Halide::cast<float>(x)) | Halide::cast<uint32_t>(bits(x) >> 63)
                                                                         << 31);
}

Expr constant(float value) {
    return std::isfinite(value) && value != 0 ? Expr(value)
                                              : Halide::reinterpret<float>(std::bit_cast<int32_t>(value));
}

bool is_constant_zero(const Expr &x) {
    const auto *spelled = x.as<Halide::Internal::Reinterpret>();
    return spelled != nullptr && (is_const(spelled->value, 0) || is_const(spelled->value, INT32_MIN));
}

Expr choose(const Expr &condition, const Expr &if_true, const Expr &if_false) {
    return reinterpret(if_true.type(), select(condition, bits(if_true), bits(if_false)));
}

Expr is_nan(const Expr &x) {
    return magnitude_bits(x) > infinity_bits(x);
}

Expr is_finite(const Expr &x) {
    return magnitude_bits(x) < infinity_bits(x);
}

Expr is_zero(const Expr &x) {
    return magnitude_bits(x) == 0;
}

Expr has_sign_bit(const Expr &x) {
    return bits(x) >= sign_mask(x);
}

Expr magnitude(const Expr &x) {
    return reinterpret(x.type(), magnitude_bits(x));
}

Expr negate(const Expr &x) {
    return reinterpret(x.type(), bits(x) ^ sign_mask(x));
}

Expr times_sign_of(const Expr &x, const Expr &sign) {
    return reinterpret(x.type(), bits(x) ^ (bits(sign) & sign_mask(x)));
}

Expr sqrt(const Expr &x) {
    const Expr is_negative = less(x, cast(x.type(), 0));
    return choose(is_negative, reinterpret(x.type(), Halide::Int(x.type().bits()).max()),
                  choose(ieee::is_finite(x), Halide::sqrt(x), x));
}

}  // namespace tilewright::ieee
