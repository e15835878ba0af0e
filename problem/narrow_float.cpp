#include "problem/narrow_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <Eigen/Core>

namespace tilewright {
namespace {

constexpr int fraction_bits(DataType type) {
    return type == DataType::f32 ? 23 : type == DataType::f16 ? 10 : 7;
}

constexpr int max_exponent(DataType type) {
    return type == DataType::f16 ? 15 : 127;
}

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
    // Going through a float would round twice, so the value is first rounded to one that the type holds.
    const auto exact = static_cast<float>(round_to(value, type));
    return type == DataType::f16 ? Eigen::numext::bit_cast<uint16_t>(Eigen::half(exact))
                                 : std::bit_cast<uint32_t>(exact) >> 16;
}

float from_bits(uint32_t bits, DataType type) {
    return type == DataType::f16
               ? static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(static_cast<uint16_t>(bits)))
               : std::bit_cast<float>(type == DataType::bf16 ? bits << 16 : bits);
}

}  // namespace tilewright
