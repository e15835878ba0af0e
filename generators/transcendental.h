// Transcendental functions of f32 values, as arithmetic that vectorises. They give what the C library gives
// for NaN, infinities and zeros. docs/numerics.md has their bounds.
#pragma once

#include <Halide.h>

namespace tilewright::transcendental {

using Halide::Expr;

Expr exp(const Expr &x);
Expr log(const Expr &x);
Expr pow(const Expr &x, const Expr &y);
Expr sin(const Expr &x);
Expr cos(const Expr &x);
Expr tan(const Expr &x);
Expr asin(const Expr &x);
Expr acos(const Expr &x);
Expr atan(const Expr &x);
Expr atan2(const Expr &y, const Expr &x);
Expr sinh(const Expr &x);
Expr cosh(const Expr &x);
Expr asinh(const Expr &x);
Expr acosh(const Expr &x);
Expr atanh(const Expr &x);
Expr tanh(const Expr &x);
Expr erf(const Expr &x);
Expr softplus(const Expr &x);
Expr sigmoid(const Expr &x);

// The factor must be NaN wherever x is.
Expr times_sigmoid(const Expr &factor, const Expr &x);

// The same as `exp`, in half the instructions, for an x that is not positive. It may be NaN.
Expr exp_of_negative(const Expr &x);

// exp(x) - 1, for an x that is not positive and not NaN.
Expr expm1_of_negative(const Expr &x);

// The chance that a unit normal variable is below x, which is not NaN.
Expr normal_distribution(const Expr &x);

}  // namespace tilewright::transcendental
