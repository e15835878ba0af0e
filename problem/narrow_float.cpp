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

// These two do what `std::ilogb` and `std::ldexp` would, without their calls: the checker rounds every
// element.
constexpr int f64_fraction_bits = 52;
constexpr int f64_bias = 1023;

int exponent_of(double value) {
    return static_cast<int>(std::bit_cast<uint64_t>(std::abs(value)) >> f64_fraction_bits) - f64_bias;
}

double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + f64_bias) << f64_fraction_bits);
}

}  // namespace

double largest_value(DataType type) {
    return (2 - power_of_two(-fraction_bits(type))) * power_of_two(max_exponent(type));
}

double unit_in_last_place(double value, DataType type) {
    const int exponent = std::clamp(exponent_of(value), 1 - max_exponent(type), max_exponent(type));
    return power_of_two(exponent - fraction_bits(type));
}

double round_to(double value, DataType type) {
    const double unit = unit_in_last_place(value, type);
    const double rounded = std::rint(value / unit) * unit;
    const bool overflows = std::abs(rounded) > largest_value(type);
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
