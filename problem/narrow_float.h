// f16 and bf16 values, held as their bits.
#pragma once

#include <cstdint>

#include "problem/data_type.h"

namespace tilewright {

double largest_value(DataType type);

// The gap between neighbouring values of `type` at the magnitude of `value`.
double unit_in_last_place(double value, DataType type);

// Rounds once, to nearest even. Overflow gives an infinity.
double round_to(double value, DataType type);

// The bits of `round_to(value, type)`, in the low half for the 16-bit types.
uint32_t to_bits(double value, DataType type);
float from_bits(uint32_t bits, DataType type);

}  // namespace tilewright
