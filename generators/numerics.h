// What happens to single values, on their way into and out of f32. Tensors of f16 and bf16 are held as their
// bits.
#pragma once

#include <Halide.h>

#include "problem/problem.h"

namespace tilewright {

Halide::Type storage_type(DataType type);

Halide::Expr widen(const Halide::Expr &stored, DataType type, const Halide::Target &target);

// Rounds to nearest even, and keeps NaN, which Halide's own software conversions lose.
Halide::Expr narrow(const Halide::Expr &value, DataType type, const Halide::Target &target);

// The same for a sum of values of `type`, in fewer instructions: any NaN in it has no payload for rounding to
// carry.
Halide::Expr narrow_sum(const Halide::Expr &sum, DataType type, const Halide::Target &target);

// Of an f32 sum. It keeps NaN, as `max` would not.
Halide::Expr activate(const Halide::Expr &sum, const Problem &problem);

// A factor of a convolution's products: widened and, with `math=hf32`, rounded as an Ascend 910B rounds it.
Halide::Expr operand(const Halide::Expr &stored, const Problem &problem, const Halide::Target &target);

}  // namespace tilewright
