// The instruction that a product multiplies and adds with. It is a choice apart from the algorithm, which
// says what is multiplied.
#pragma once

#include <cstdint>
#include <optional>

#include "problem/problem.h"

namespace tilewright {

struct Arithmetic {
    // A source of this type can be multiplied where it lies. Any other is converted as it is read.
    std::optional<DataType> operand = DataType::f32;
    DataType accumulator = DataType::f32;

    // How many neighbouring channels each lane of the instruction multiplies and adds up. They share one
    // 32-bit element of a panel or of the packed weights, and a plan counts K in such elements.
    int64_t k_per_instruction = 1;

    bool packs_k() const { return k_per_instruction > 1; }

    // Integer sums have the same bits in any order.
    bool is_exact() const { return accumulator == DataType::i32; }

    // It takes subnormals for zero, so some data needs a fallback.
    bool flushes() const { return operand == DataType::bf16; }

    // A byte has no room for the source less its zero point. So the zero point is multiplied too, even in the
    // padding, and its product with the filter's sum is subtracted at the end.
    bool multiplies_bytes() const { return operand && is_byte_integer(*operand); }

    bool operator==(const Arithmetic &) const = default;
};

inline constexpr Arithmetic f32_multiply_add = {};

// Users know a direct convolution with this arithmetic as the algorithm `dot`. See k_packing.h.
inline constexpr Arithmetic bf16_dot_product = {.operand = DataType::bf16, .k_per_instruction = 2};

// The others are for quantised convolutions. The first two subtract both zero points before they multiply.
inline constexpr Arithmetic i32_multiply_add = {DataType::i32, DataType::i32, 1};
inline constexpr Arithmetic i16_dot_product = {std::nullopt, DataType::i32, 2};

// These are named for the source's bytes, which x86's VNNI takes as unsigned and Arm's sdot as signed. The
// weights are signed in both.
inline constexpr Arithmetic u8_dot_product = {DataType::u8, DataType::i32, 4};
inline constexpr Arithmetic i8_dot_product = {DataType::i8, DataType::i32, 4};

inline constexpr auto exact_arithmetic_words = std::to_array<Spelling<Arithmetic>>({
    {"i32", i32_multiply_add},
    {"i16", i16_dot_product},
    {"u8", u8_dot_product},
    {"i8", i8_dot_product},
});

}  // namespace tilewright
