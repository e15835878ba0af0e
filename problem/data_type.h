// The types of a tensor's elements.
#pragma once

#include <cstdint>

namespace tilewright {

// Pads take only the first three, and convolutions those and the two of `is_byte_integer`.
enum class DataType { f32, f16, bf16, boolean, u8, i8, i32, i64 };

constexpr bool is_floating(DataType type) {
    return type <= DataType::bf16;
}

constexpr bool is_integer(DataType type) {
    return type >= DataType::u8;
}

constexpr bool is_byte_integer(DataType type) {
    return type == DataType::u8 || type == DataType::i8;
}

// These two give the range of an integer type.
constexpr int64_t most_of(DataType type) {
    return type == DataType::u8    ? UINT8_MAX
           : type == DataType::i8  ? INT8_MAX
           : type == DataType::i32 ? INT32_MAX
                                   : INT64_MAX;
}
constexpr int64_t least_of(DataType type) {
    return type == DataType::u8 ? 0 : -most_of(type) - 1;
}

// Whether an element that is only moved between these types does without f32, and so stays exact.
constexpr bool converts_by_bits(DataType from, DataType to) {
    return from == to || (is_integer(from) && is_integer(to));
}

constexpr int64_t element_bytes(DataType type) {
    switch (type) {
    case DataType::boolean:
    case DataType::u8:
    case DataType::i8: return 1;
    case DataType::f16:
    case DataType::bf16: return 2;
    case DataType::i64: return 8;
    default: return 4;
    }
}

inline constexpr int64_t f32_bytes = element_bytes(DataType::f32);

}  // namespace tilewright
