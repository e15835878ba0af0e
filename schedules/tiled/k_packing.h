// K packing puts two or four neighbouring channels into each 32-bit element, as
// schedules/tiling/plan/k_packing.h explains. A pair of bf16 travels through the product as the bits of an
// f32.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/geometry.h"
#include "schedules/tiling/plan/k_packing.h"

namespace tilewright {

// Reads the source as the product sees it. A channel is then one unsigned integer, which holds the stored
// elements of all that share it. `read` gives one of those, and `padding` is the one that stands for zero.
ReadElement k_packed_reader(const Convolution &problem, const Geometry &geometry, const ReadElement &read,
                            const Halide::Expr &padding);

// Defines `s.exponent`, a lower bound on the exponent field of every bf16 in an image that is not zero.
void define_least_exponents(ScanStages &s, const MagnitudeScan &scan, const Load &load);

// Tells whether every operand, and every sum of their products, is sure to be a normal number or zero.
Halide::Expr stays_normal(const Halide::Expr &least_source_exponent,
                          const Halide::Expr &least_weight_exponent);

// Gives the dot product of two pairs by ordinary f32 arithmetic, for CPUs that lack the instruction.
Halide::Expr widened_dot(const Halide::Expr &a, const Halide::Expr &b);

}  // namespace tilewright
