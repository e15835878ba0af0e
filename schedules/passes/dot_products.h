// Lets a scalar definition ask for the instructions that treat each 32-bit lane as several narrower ones.
// Halide can only express those once loops are vectorised, so the definition holds a placeholder, which this
// pass replaces.
#pragma once

#include <Halide.h>

namespace tilewright {

// Each argument holds two bf16 values in 32 bits. The instruction treats subnormals as zero.
Halide::Expr flushing_dot(const Halide::Expr &a, const Halide::Expr &b);

// All three are uint32_t. The first argument holds two or four values of the type `narrow`, and the second as
// many signed ones.
Halide::Expr integer_dot(const Halide::Expr &a, const Halide::Expr &b, Halide::Type narrow);

// Whether the target has one instruction for an `integer_dot` of bytes and the addition of its result.
bool has_accumulating_dot(const Halide::Target &target);

// Multiplies four unsigned bytes by four signed ones, and gives the sum of each pair of products in 16 bits.
// A sum that does not fit is clamped.
Halide::Expr clamped_pairs(const Halide::Expr &a, const Halide::Expr &b);

// Gives each of the two bytes of a uint16_t its own half of a uint32_t.
Halide::Expr widened_bytes(const Halide::Expr &pair);

void add_dot_products_pass(Halide::Pipeline &pipeline, const Halide::Target &target);

}  // namespace tilewright
