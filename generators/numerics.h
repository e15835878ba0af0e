// What happens to single values, on their way into and out of f32. Halide's own conversions of f16 and bf16
// can turn a NaN into a number, so these work on the bits.
#pragma once

#include <Halide.h>

#include "problem/ops/convolution.h"

namespace tilewright {

// The definitions hold tensors in Halide's floating-point types, and need no target.

Halide::Type element_type(DataType type);

// Converts a float, float16_t or bfloat16_t to f32.
Halide::Expr widened(const Halide::Expr &value);

// Rounds an f32 to nearest even in `element_type(type)`.
Halide::Expr rounded(const Halide::Expr &value, DataType type);

// A factor of a convolution's products, in f32. With `math=hf32` it is rounded as an Ascend 910B rounds it.
// A quantised one stays the integer that it is.
Halide::Expr factor(const Halide::Expr &value, const Convolution &problem);

// Like Halide's `select`, but it moves bits, and so keeps a NaN. `fill` is rounded to the type of `value`.
Halide::Expr filled_unless(const Halide::Expr &condition, const Halide::Expr &value, double fill);

// The tuned forms hold f16 and bf16 as uint16_t, and know their target. The functions above are built on
// these.

Halide::Expr widen(const Halide::Expr &stored, DataType type, const Halide::Target &target);
Halide::Expr narrow(const Halide::Expr &value, DataType type, const Halide::Target &target);

// Narrows in fewer instructions, if every NaN is *plain*: quiet, and with no low bits that rounding could
// carry into its exponent. The NaNs that come of adding and multiplying values of `type` are plain.
Halide::Expr narrow_plain(const Halide::Expr &value, DataType type, const Halide::Target &target);

// The same as `factor`.
Halide::Expr operand(const Halide::Expr &stored, const Convolution &problem, const Halide::Target &target);

}  // namespace tilewright
