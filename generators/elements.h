// Conversions between f32 and the elements of a tensor of any type, truth values and integers too.
#pragma once

#include <Halide.h>

#include "problem/data_type.h"

namespace tilewright {

// The runtime tells buffers apart by their elements' size alone: four bytes are a float, and any other number
// of them an unsigned integer. So a buffer holds the bits of its elements in that type.
Halide::Type buffer_type(DataType type);

// A *value* is an f32, or an integer in its own Halide type. A truth is the f32 0 or 1.
Halide::Type integer_type(DataType type);
Halide::Expr to_value(const Halide::Expr &stored, DataType type, const Halide::Target &target);

// An f32 is stored as `from_f32` says, and an integer as `converted_bits` does.
Halide::Expr from_value(const Halide::Expr &value, DataType type, const Halide::Target &target);

// Converts a value to an integer type, in the same two ways.
Halide::Expr to_integer(const Halide::Expr &value, Halide::Type type);

Halide::Expr to_f32(const Halide::Expr &stored, DataType type, const Halide::Target &target);

// A float is rounded to nearest even. An integer is truncated and sticks at the ends of its range, and NaN
// becomes zero. A truth value is 1 for anything but zero.
Halide::Expr from_f32(const Halide::Expr &value, DataType type, const Halide::Target &target);

// An integer keeps its value, or as many of its low bits as the other type has. Any type may be kept as it
// is.
Halide::Expr converted_bits(const Halide::Expr &stored, DataType from, DataType to);

}  // namespace tilewright
