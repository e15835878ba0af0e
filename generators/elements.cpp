#include "generators/elements.h"

#include <cmath>

#include "generators/ieee.h"
#include "generators/numerics.h"

namespace tilewright {
namespace {

using Halide::Expr;

// Quantising ends in this, so it takes few instructions. A NaN fails the first test, which makes it zero in a
// u8.
Expr truncated_to_byte(const Expr &value, Halide::Type type) {
    const Expr least = ieee::constant(type.is_int() ? INT8_MIN : 0);
    const Expr most = ieee::constant(type.is_int() ? INT8_MAX : UINT8_MAX);
    const Expr number = type.is_int() ? ieee::choose(ieee::is_nan(value), 0.0F, value) : value;
    const Expr raised = ieee::choose(ieee::less(least, number), number, least);
    return saturating_cast(type, Halide::cast<int32_t>(ieee::choose(ieee::less(raised, most), raised, most)));
}

Expr truncated(const Expr &value, Halide::Type type) {
    if (type.bits() == 8) {
        return truncated_to_byte(value, type);
    }
    const float limit = std::ldexp(1.0F, type.bits() - 1);
    const Expr inside = ieee::bounded(value, -limit, std::nextafter(limit, 0.0F));
    return select(ieee::is_nan(value), cast(type, 0), ieee::at_most(limit, value), type.max(),
                  cast(type, inside));
}

}  // namespace

Halide::Type buffer_type(DataType type) {
    return element_bytes(type) == f32_bytes ? Halide::Float(32) : Halide::UInt(integer_type(type).bits());
}

Halide::Type integer_type(DataType type) {
    return type == DataType::boolean || type == DataType::u8
               ? Halide::UInt(8)
               : Halide::Int(8 * static_cast<int>(element_bytes(type)));
}

Expr to_value(const Expr &stored, DataType type, const Halide::Target &target) {
    return is_integer(type) ? reinterpret(integer_type(type), stored) : to_f32(stored, type, target);
}

Expr from_value(const Expr &value, DataType type, const Halide::Target &target) {
    return value.type().is_float() || !is_integer(type)
               ? from_f32(Halide::cast<float>(value), type, target)
               : reinterpret(buffer_type(type), to_integer(value, integer_type(type)));
}

// Halide takes a narrowing to a signed type never to overflow, so this narrows to an unsigned one.
Expr to_integer(const Expr &value, Halide::Type type) {
    return value.type().is_float() ? truncated(value, type)
           : value.type() == type  ? value
                                   : reinterpret(type, cast(Halide::UInt(type.bits()), value));
}

Expr to_f32(const Expr &stored, DataType type, const Halide::Target &target) {
    if (is_floating(type)) {
        Expr wide = widen(stored, type, target);
        if (type != DataType::f16) {
            return wide;
        }
        // LLVM takes the result of a conversion to be finite, and would fold the steps' tests. Setting the
        // sign bit again changes nothing, but hides where the value came from.
        const Expr sign = Halide::cast<uint32_t>(stored) >> 15 << 31;
        return Halide::reinterpret<float>(Halide::reinterpret<uint32_t>(wide) | sign);
    }
    return Halide::cast<float>(type == DataType::boolean ? min(stored, 1)
                                                         : reinterpret(integer_type(type), stored));
}

Expr from_f32(const Expr &value, DataType type, const Halide::Target &target) {
    if (is_floating(type)) {
        return narrow(value, type, target);
    }
    return type == DataType::boolean ? Halide::cast<uint8_t>(!ieee::is_zero(value))
                                     : reinterpret(buffer_type(type), truncated(value, integer_type(type)));
}

Expr converted_bits(const Expr &stored, DataType from, DataType to) {
    if (from == to) {
        return stored;
    }
    return reinterpret(buffer_type(to),
                       to_integer(reinterpret(integer_type(from), stored), integer_type(to)));
}

}  // namespace tilewright
