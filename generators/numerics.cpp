#include "generators/numerics.h"

#include "generators/elements.h"
#include "problem/narrow_float.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;

constexpr int f32_fraction_bits = 23;
constexpr int f16_fraction_bits = 10;
constexpr int hf32_fraction_bits = 11;
constexpr int f16_shift = f32_fraction_bits - f16_fraction_bits;
constexpr int f16_rebias = (127 - 15) << f32_fraction_bits;
constexpr int f32_magnitude = 0x7fffffff;
constexpr int f32_infinity = 0x7f800000;
constexpr int f32_quiet = 0x00400000;
constexpr int f16_infinity = 0x7c00;
constexpr int f16_nan = 0x7e00;

bool converts_f16_in_hardware(const Halide::Target &target) {
    return target.has_feature(Halide::Target::F16C);
}

// Adds just under half of the lowest kept bit, and one more if that bit is set: dropping the rest then rounds
// to nearest even.
Expr with_rounding_bias(const Expr &bits, int dropped_bits) {
    return bits + ((1 << (dropped_bits - 1)) - 1) + ((bits >> dropped_bits) & 1);
}

// Halide assumes that arithmetic yields no NaN, so only the bits can tell.
Expr rounded_bits(const Expr &value, int dropped_bits) {
    const Expr bits = reinterpret<uint32_t>(value);
    const Expr is_nan = reinterpret<int32_t>(bits & f32_magnitude) > f32_infinity;
    return select(is_nan, bits | f32_quiet, with_rounding_bias(bits, dropped_bits)) >> dropped_bits;
}

Expr widen_f16_on_bits(const Expr &half) {
    const Expr magnitude = cast<uint32_t>(half & 0x7fff);
    const Expr shifted = magnitude << f16_shift;
    const Expr subnormal = reinterpret<uint32_t>(cast<float>(cast<int32_t>(magnitude)) * 0x1p-24F);
    const Expr bits = select(magnitude >= f16_infinity, shifted | f32_infinity,  //
                             magnitude < (1 << f16_fraction_bits), subnormal,    //
                             shifted + f16_rebias);
    return reinterpret<float>(bits | (cast<uint32_t>(half) >> 15) << 31);
}

Expr narrow_f16_on_bits(const Expr &value) {
    constexpr int smallest_normal = f16_rebias + (1 << f32_fraction_bits);
    const Expr bits = reinterpret<uint32_t>(value);
    const Expr magnitude = bits & f32_magnitude;
    const Expr normal = min(with_rounding_bias(magnitude - f16_rebias, f16_shift) >> f16_shift, f16_infinity);
    // The last place of 0.5 is that of an f16 subnormal, so the addition does the rounding.
    const Expr subnormal = reinterpret<uint32_t>(strict_float(reinterpret<float>(magnitude) + 0.5F)) & 0x7ff;
    const Expr half = select(magnitude > f32_infinity, cast<uint32_t>(f16_nan),  //
                             magnitude < smallest_normal, subnormal,             //
                             normal);
    return cast<uint16_t>(half | (bits >> 31) << 15);
}

Expr rounded_to_hf32(const Expr &value) {
    constexpr int dropped_bits = f32_fraction_bits - hf32_fraction_bits;
    return reinterpret<float>(rounded_bits(value, dropped_bits) << dropped_bits);
}

// Converts both with F16C and without it. Halide drops the one that the target rules out.
Expr for_any_target(decltype(widen) convert, const Expr &value, DataType type) {
    const Halide::Target plain;
    return type != DataType::f16 ? convert(value, type, plain)
                                 : select(Halide::target_has_feature(Halide::Target::F16C),
                                          convert(value, type, plain.with_feature(Halide::Target::F16C)),
                                          convert(value, type, plain));
}

}  // namespace

Halide::Type element_type(DataType type) {
    const int bits = 8 * static_cast<int>(element_bytes(type));
    return type == DataType::bf16 ? Halide::BFloat(bits)
           : is_floating(type)    ? Halide::Float(bits)
                                  : integer_type(type);
}

Expr widened(const Expr &value) {
    for (const DataType type : {DataType::f16, DataType::bf16}) {
        if (value.type() == element_type(type)) {
            return for_any_target(widen, reinterpret<uint16_t>(value), type);
        }
    }
    return cast<float>(value);
}

Expr rounded(const Expr &value, DataType type) {
    return reinterpret(element_type(type), for_any_target(narrow, value, type));
}

Expr factor(const Expr &value, const Convolution &problem) {
    if (problem.is_quantised()) {
        return value;
    }
    return problem.math == Math::hf32 ? rounded_to_hf32(widened(value)) : widened(value);
}

Expr filled_unless(const Expr &condition, const Expr &value, double fill) {
    for (const DataType type : {DataType::f32, DataType::f16, DataType::bf16}) {
        if (value.type() == element_type(type)) {
            const Halide::Type bits = Halide::UInt(value.type().bits());
            return reinterpret(value.type(), select(condition, likely(reinterpret(bits, value)),
                                                    cast(bits, Expr(to_bits(fill, type)))));
        }
    }
    return select(condition, likely(value), cast(value.type(), Expr(fill)));
}

Expr widen(const Expr &stored, DataType type, const Halide::Target &target) {
    if (type == DataType::f32) {
        return stored;
    }
    if (type == DataType::bf16) {
        return reinterpret<float>(cast<uint32_t>(stored) << 16);
    }
    return converts_f16_in_hardware(target) ? cast<float>(reinterpret(Halide::Float(16), stored))
                                            : widen_f16_on_bits(stored);
}

Expr narrow(const Expr &value, DataType type, const Halide::Target &target) {
    if (type == DataType::f32) {
        return value;
    }
    if (type == DataType::bf16) {
        return cast<uint16_t>(rounded_bits(value, 16));
    }
    return converts_f16_in_hardware(target) ? reinterpret<uint16_t>(cast(Halide::Float(16), value))
                                            : narrow_f16_on_bits(value);
}

Expr narrow_plain(const Expr &value, DataType type, const Halide::Target &target) {
    return type == DataType::bf16 ? cast<uint16_t>(with_rounding_bias(reinterpret<uint32_t>(value), 16) >> 16)
                                  : narrow(value, type, target);
}

Expr operand(const Expr &stored, const Convolution &problem, const Halide::Target &target) {
    return factor(widen(stored, problem.dtype, target), problem);
}

}  // namespace tilewright
