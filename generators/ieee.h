// Floating-point operations that follow IEEE 754. Halide's own assume that no value is NaN or infinite, and
// may be regrouped or fused. Unlike `strict_float`, these leave the expressions of their arguments as they
// are.
#pragma once

#include <Halide.h>

namespace tilewright::ieee {

using Halide::Expr;

// The arguments of each are both f32 or both f64.
Expr add(const Expr &a, const Expr &b);
Expr subtract(const Expr &a, const Expr &b);
Expr multiply(const Expr &a, const Expr &b);
Expr divide(const Expr &a, const Expr &b);
Expr less(const Expr &a, const Expr &b);
Expr at_most(const Expr &a, const Expr &b);
Expr equal(const Expr &a, const Expr &b);

// These give NaN if either argument is NaN.
Expr maximum(const Expr &a, const Expr &b);
Expr minimum(const Expr &a, const Expr &b);

// These are faster than those two, but they may lose a NaN.
Expr at_least(const Expr &x, const Expr &least);
Expr bounded(const Expr &x, const Expr &least, const Expr &most);

Expr to_single(const Expr &x);         // It rounds an f64 to f32.
Expr constant(float value);            // It may be NaN or infinite.
bool is_constant_zero(const Expr &x);  // It knows a zero of either sign, as `constant` spells it.
Expr choose(const Expr &condition, const Expr &if_true, const Expr &if_false);

Expr is_nan(const Expr &x);
Expr is_finite(const Expr &x);
Expr is_zero(const Expr &x);
Expr has_sign_bit(const Expr &x);

Expr magnitude(const Expr &x);
Expr negate(const Expr &x);
Expr times_sign_of(const Expr &x, const Expr &sign);
Expr sqrt(const Expr &x);

}  // namespace tilewright::ieee
