// The instruction that a product multiplies and adds with. It is a choice apart from the algorithm, which
// says what is multiplied.
#pragma once

#include <cstdint>

#include "problem/problem.h"

namespace tilewright {

struct Arithmetic {
    DataType operand = DataType::f32;  // Tensors of any other type are converted as they are read.
    DataType accumulator = DataType::f32;

    // How many neighbouring channels each lane of the instruction multiplies and adds up. They share one
    // 32-bit element of a panel or of the packed weights, and a plan counts K in such elements.
    int64_t k_per_instruction = 1;

    bool packs_k() const { return k_per_instruction > 1; }
    bool operator==(const Arithmetic &) const = default;
};

inline constexpr Arithmetic f32_multiply_add = {};

// Users know a direct convolution with this arithmetic as the algorithm `dot`. See k_packing.h.
inline constexpr Arithmetic bf16_dot_product = {.operand = DataType::bf16, .k_per_instruction = 2};

}  // namespace tilewright
