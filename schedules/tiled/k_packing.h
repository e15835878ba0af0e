// The arithmetic of schedules/tiling/plan/k_packing.h. A pair travels in an f32's place, as its bits.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/k_packing.h"

namespace tilewright {

// Of two stored bf16 values.
Halide::Expr k_packed(const Halide::Expr &first, const Halide::Expr &second);

// Defines `s.exponent`, a lower bound on the exponent field of every bf16 in an image that is not zero.
void define_least_exponents(ScanStages &s, const MagnitudeScan &scan, const Load &load);

// Whether no operand, and no sum of products, can be subnormal.
Halide::Expr stays_normal(const Halide::Expr &least_source_exponent,
                          const Halide::Expr &least_weight_exponent);

// The dot product of two pairs, in f32.
Halide::Expr widened_dot(const Halide::Expr &a, const Halide::Expr &b);

}  // namespace tilewright
