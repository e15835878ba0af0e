// K packing puts two neighbouring bf16 channels into each 32-bit element, as
// schedules/tiling/plan/k_packing.h explains. Such a pair travels through the product as the bits of an f32.
#pragma once

#include "schedules/tiled/buffers.h"
#include "schedules/tiling/plan/k_packing.h"

namespace tilewright {

// Packs two bf16 values, as they are stored, into one element.
Halide::Expr k_packed(const Halide::Expr &first, const Halide::Expr &second);

// Reads the source as the product sees it, in which a channel is a pair. `read` gives a stored element.
ReadElement pair_reader(const Convolution &problem, const Contraction &product, const ReadElement &read);

// Defines `s.exponent`, a lower bound on the exponent field of every bf16 in an image that is not zero.
void define_least_exponents(ScanStages &s, const MagnitudeScan &scan, const Load &load);

// Tells whether every operand, and every sum of their products, is sure to be a normal number or zero.
Halide::Expr stays_normal(const Halide::Expr &least_source_exponent,
                          const Halide::Expr &least_weight_exponent);

// Gives the dot product of two pairs by ordinary f32 arithmetic, for CPUs that lack the instruction.
Halide::Expr widened_dot(const Halide::Expr &a, const Halide::Expr &b);

}  // namespace tilewright
