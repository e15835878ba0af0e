#include "problem/narrow_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilewright {
namespace {

constexpr int fraction_bits(DataType type) {
    return type == DataType::f32 ? 23 : type == DataType::f16 ? 10 : 7;
}

constexpr int max_exponent(DataType type) {
    return type == DataType::f16 ? 15 : 127;
}

// An f16 has the bits of an f32 that is this much smaller, shifted; subnormals too.
constexpr float f16_rebias = 0x1p112F;
constexpr int f16_shift = 13;
constexpr uint32_t f16_sign = 0x8000;
constexpr uint32_t f16_infinity = 0x7c00;
constexpr uint32_t f16_nan = 0x7e00;

}  // namespace

double unit_in_last_place(double value, DataType type) {
    const int exponent = std::clamp(std::ilogb(value), 1 - max_exponent(type), max_exponent(type));
    return std::ldexp(1.0, exponent - fraction_bits(type));
}

double round_to(double value, DataType type) {
    const double unit = unit_in_last_place(value, type);
    const double rounded = std::nearbyint(value / unit) * unit;
    const bool overflows = std::abs(rounded) >= std::ldexp(2.0, max_exponent(type));
    return overflows ? std::copysign(std::numeric_limits<double>::infinity(), value) : rounded;
}

uint32_t to_bits(double value, DataType type) {
    if (type == DataType::f32) {
        return std::bit_cast<uint32_t>(static_cast<float>(value));
    }
    const auto rounded = static_cast<float>(round_to(value, type));
    if (type == DataType::bf16) {
        return std::bit_cast<uint32_t>(rounded) >> 16;
    }
    const uint32_t sign = std::signbit(rounded) ? f16_sign : 0;
    if (!std::isfinite(rounded)) {
        return sign | (std::isnan(rounded) ? f16_nan : f16_infinity);
    }
    return sign | std::bit_cast<uint32_t>(std::abs(rounded) / f16_rebias) >> f16_shift;
}

float from_bits(uint32_t bits, DataType type) {
    if (type != DataType::f16) {
        return std::bit_cast<float>(type == DataType::bf16 ? bits << 16 : bits);
    }
    const uint32_t unsigned_bits = bits & ~f16_sign;
    float magnitude = std::bit_cast<float>(unsigned_bits << f16_shift) * f16_rebias;
    if (unsigned_bits >= f16_infinity) {
        magnitude = unsigned_bits == f16_infinity ? std::numeric_limits<float>::infinity()
                                                  : std::numeric_limits<float>::quiet_NaN();
    }
    return (bits & f16_sign) != 0 ? -magnitude : magnitude;
}

}  // namespace tilewright
