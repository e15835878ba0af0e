#include "generators/elements.h"

#include <cmath>

#include "generators/ieee.h"
#include "generators/numerics.h"

namespace tilewright {
namespace {

using Halide::Expr;

Halide::Type integer_type(DataType type) {
    return element_bytes(type) == 1 ? Halide::UInt(8)
                                    : Halide::Int(8 * static_cast<int>(element_bytes(type)));
}

Expr truncated(const Expr &value, Halide::Type type) {
    const float limit = std::ldexp(1.0F, type.bits() - (type.is_int() ? 1 : 0));
    const Expr inside = ieee::bounded(value, type.is_int() ? -limit : 0.0F, std::nextafter(limit, 0.0F));
    return select(ieee::is_nan(value), cast(type, 0), ieee::at_most(limit, value), type.max(),
                  cast(type, inside));
}

}  // namespace

Halide::Type buffer_type(DataType type) {
    return element_bytes(type) == f32_bytes ? Halide::Float(32) : Halide::UInt(integer_type(type).bits());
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
    // Halide takes a narrowing to a signed type never to overflow, so the result is unsigned.
    return reinterpret(buffer_type(to),
                       cast(Halide::UInt(integer_type(to).bits()), reinterpret(integer_type(from), stored)));
}

Expr from_index(const Expr &index, DataType type) {
    return reinterpret(buffer_type(type), cast(integer_type(type), index));
}

}  // namespace tilewright
