// Each function brings its argument into a small range with IEEE arithmetic, evaluates a polynomial there
// with Halide's own, which fuses multiplications and additions, and then puts in the special values.
#include "generators/transcendental.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>

#include "generators/ieee.h"

namespace tilewright::transcendental {
namespace {

using Halide::cast;
using Halide::reinterpret;
using ieee::bounded;
using ieee::choose;
using ieee::magnitude;

constexpr int f32_fraction = 23;
constexpr int f32_bias = 127;

bool is_f64(const Expr &x) {
    return x.type().bits() == 64;
}

Expr like(const Expr &x, double value) {
    return Halide::Internal::make_const(x.type(), value);
}

// The sum of coefficient(n) x^n, for n below `terms`.
Expr series(const Expr &x, int terms, const std::function<double(int)> &coefficient) {
    Expr sum = like(x, coefficient(terms - 1));
    for (int n = terms - 2; n >= 0; --n) {
        sum = sum * x + like(x, coefficient(n));
    }
    return sum;
}

double factorial(int n) {
    return std::tgamma(n + 1);
}

double alternating(int n) {
    return n % 2 == 0 ? 1 : -1;
}

// A sum with this has no room for a fraction, so the addition rounds, and leaves the integer in the low bits.
Expr rounding_shift(const Expr &x) {
    return like(x, is_f64(x) ? 0x1.8p52 : 0x1.8p23);
}

Expr nearest_integer(const Expr &x) {
    return ieee::subtract(ieee::add(x, rounding_shift(x)), rounding_shift(x));
}

Expr power_of_two(const Expr &exponent) {
    return reinterpret<float>((exponent + f32_bias) << f32_fraction);
}

// This part of ln 2 has so few bits that its multiples are exact.
constexpr double coarse_ln2 = 0x1.62ep-1;

// x - k ln 2, for a whole k.
Expr minus_multiple_of_ln2(const Expr &x, const Expr &k) {
    return ieee::subtract(ieee::subtract(x, k * like(x, coarse_ln2)),
                          k * like(x, std::numbers::ln2 - coarse_ln2));
}

// exp(x) = 2^exponent (1 + rest), for an f32 or f64 x of modest size.
struct Exponential {
    Expr exponent, rest;

    explicit Exponential(const Expr &x) {
        const Expr k = nearest_integer(x * like(x, std::numbers::log2e));
        const Expr r = minus_multiple_of_ln2(x, k);
        exponent = cast<int>(k);
        rest = r * series(r, is_f64(x) ? 10 : 7, [](int n) { return 1 / factorial(n + 1); });
    }

    // The power of two is applied in halves, since it may itself be too large or too small for an f32.
    Expr value() const {
        const Expr half = exponent >> 1;
        return ieee::multiply(ieee::multiply(cast<float>(1 + rest), power_of_two(half)),
                              power_of_two(exponent - half));
    }
};

// Beyond these, an exponential in f32 is zero or infinite.
Expr within_exp_range(const Expr &x) {
    return bounded(x, like(x, -104), like(x, 89));
}

// log((1 + s) / (1 - s)), for s of at most a third.
Expr log_of_ratio(const Expr &s, int terms) {
    return s * series(s * s, terms, [](int n) { return 2.0 / (2 * n + 1); });
}

// The logarithm of a positive, finite f32, worked out in `type`.
Expr log_of_positive(const Expr &x, Halide::Type type) {
    constexpr int root_of_half = 0x3f3504f3;
    const Expr is_subnormal = reinterpret<uint32_t>(x) < (1 << f32_fraction);
    const Expr bits = reinterpret<int>(choose(is_subnormal, ieee::multiply(x, 0x1p23F), ieee::magnitude(x)));
    const Expr exponent = (bits - root_of_half) >> f32_fraction;
    const Expr near_one = cast(type, reinterpret<float>(bits - (exponent << f32_fraction)));
    const Expr one = like(near_one, 1);
    const Expr s = ieee::divide(ieee::subtract(near_one, one), ieee::add(near_one, one));
    return log_of_ratio(s, is_f64(s) ? 8 : 5) +
           cast(type, exponent - select(is_subnormal, f32_fraction, 0)) * like(s, std::numbers::ln2);
}

Expr less_nearest_integer(const Expr &x) {
    return ieee::subtract(x, nearest_integer(x));
}

// x / (2 pi) in f64, but for a whole number, however large the f32 x is. This is Payne and Hanek's method:
// 1 / (2 pi) is cut into pieces whose products with x are exact, and the leading pieces, whose products are
// whole, are skipped.
Expr turns_of(const Expr &x) {
    constexpr int piece_bits = 28;
    constexpr std::array pieces = {0x28be60dp-28,  0xb939105p-56,  0x4a7f09dp-84, 0x5f47d4dp-112,
                                   0x377036dp-140, 0x8a5664fp-168, 0x10e4107p-196};
    const Expr angle = cast<double>(bounded(x, -FLT_MAX, FLT_MAX));
    Expr high = Expr(pieces[0]);
    Expr middle = Expr(pieces[1]);
    Expr low = Expr(pieces[2] + pieces[3]);
    for (int first = 1; first + 3 < std::ssize(pieces); ++first) {
        const Expr is_smaller = ieee::less(magnitude(x), std::ldexp(1.0F, f32_fraction + first * piece_bits));
        high = choose(is_smaller, high, Expr(pieces[first]));
        middle = choose(is_smaller, middle, Expr(pieces[first + 1]));
        low = choose(is_smaller, low, Expr(pieces[first + 2] + pieces[first + 3]));
    }
    return ieee::add(ieee::add(less_nearest_integer(ieee::multiply(angle, high)),
                               less_nearest_integer(ieee::multiply(angle, middle))),
                     ieee::multiply(angle, low));
}

// sin(x + 2 pi phase).
Expr sine(const Expr &x, double phase) {
    const Expr part = less_nearest_integer(ieee::add(turns_of(x), Expr(phase)));
    const Expr within_quarter = min(magnitude(part), ieee::subtract(like(part, 0.5), magnitude(part)));
    const Expr r = cast<float>(ieee::times_sign_of(within_quarter, part) * like(part, 2 * std::numbers::pi));
    return choose(ieee::is_finite(x),
                  r * series(r * r, 7, [](int n) { return alternating(n) / factorial(2 * n + 1); }),
                  ieee::constant(NAN));
}

// The chance that a unit normal variable exceeds t, which is not negative. The polynomial is a minimax fit to
// its fourth root up to `last`, weighted for an even absolute error.
Expr normal_tail(const Expr &t) {
    constexpr float last = 5.5F;
    constexpr std::array fit = {0.840896368,     -0.167732552,   -0.050206434,
                                0.00467102276,   0.00376938353,  -1.77196089e-05,
                                -0.000313781318, 5.95935089e-05, -3.48693447e-06};
    const Expr root = series(t, fit.size(), [&](int n) { return fit[n]; });
    const Expr square = ieee::multiply(root, root);
    return choose(ieee::less(t, last), ieee::multiply(square, square), 0.0F);
}

// SiLU can take a third of a light network's time, so this spends nothing on what the addition would round
// away. The bounds keep 2^k normal, until its exponent reaches that of infinity.
Expr one_plus_exp_of_minus(const Expr &x) {
    constexpr std::array fit = {1.0, 0.999999702, 0.499991506, 0.166676477, 0.0418978743, 0.00828973576};
    const Expr held = bounded(x, -88.7F, 32.0F);
    const Expr shift = 0x1.8p23F + f32_bias;  // As `rounding_shift`, but it leaves k's biased exponent.
    const Expr shifted = held * -std::numbers::log2e_v<float> + shift;
    const Expr r = minus_multiple_of_ln2(held, ieee::subtract(shift, shifted));
    const Expr power = reinterpret<float>(reinterpret<uint32_t>(shifted) << f32_fraction);
    return ieee::add(
        ieee::multiply(series(r, fit.size(), [&](int n) { return alternating(n) * fit[n]; }), power), 1.0F);
}

// The rarer functions below are worked out in f64, which leaves one rounding and needs no more care than
// this.

// The angle of the point (x, y), whose sides are f64, finite and not negative. The smaller angle is halved
// twice, after which the series is short.
Expr angle_of(const Expr &y, const Expr &x) {
    const Expr one = like(x, 1);
    Expr t = ieee::divide(min(x, y), max(max(x, y), like(x, DBL_MIN)));
    for (int halving = 0; halving < 2; ++halving) {
        t = ieee::divide(t, ieee::add(one, ieee::sqrt(ieee::add(one, ieee::multiply(t, t)))));
    }
    const Expr smaller = 4 * t * series(t * t, 7, [](int n) { return alternating(n) / (2 * n + 1); });
    return choose(ieee::less(x, y), ieee::subtract(like(x, std::numbers::pi / 2), smaller), smaller);
}

// The same on either side of the y axis.
Expr angle_from_right(const Expr &y, const Expr &x, const Expr &is_left) {
    const Expr angle = angle_of(y, x);
    return ieee::to_single(choose(is_left, ieee::subtract(like(angle, std::numbers::pi), angle), angle));
}

// The magnitude of an f32 in f64, but no more than `most`.
Expr magnitude_up_to(const Expr &x, float most) {
    return cast<double>(bounded(magnitude(x), 0.0F, most));
}

// sqrt(1 - a^2), for an a from 0 to 1.
Expr other_side(const Expr &a) {
    return ieee::sqrt(ieee::multiply(ieee::subtract(like(a, 1), a), ieee::add(like(a, 1), a)));
}

// exp(a) - 1, for an f64 from 0 to 90.
Expr expm1_in_f64(const Expr &a) {
    const Exponential e(a);
    const Expr scale = reinterpret<double>(cast<int64_t>(e.exponent + 1023) << 52);
    return ieee::add(ieee::multiply(scale, e.rest), ieee::subtract(scale, like(a, 1)));
}

// log(1 + u) as an f32, for an f64 from 0 to twice the largest f32.
Expr log1p_of_f64(const Expr &u) {
    const Expr near_zero = log_of_ratio(ieee::divide(u, ieee::add(u, like(u, 2))), 9);
    const Expr quarter = ieee::to_single(ieee::multiply(ieee::add(u, like(u, 1)), like(u, 0.25)));
    const Expr elsewhere = ieee::add(log_of_positive(quarter, u.type()), like(u, 2 * std::numbers::ln2));
    return ieee::to_single(choose(ieee::less(u, like(u, 1)), near_zero, elsewhere));
}

Expr only_if(const Expr &has_value, const Expr &value) {
    return choose(has_value, value, ieee::constant(NAN));
}

Expr unless_nan(const Expr &x, const Expr &value) {
    return choose(ieee::is_nan(x), x, value);
}

}  // namespace

Expr exp(const Expr &x) {
    return unless_nan(x, Exponential(within_exp_range(x)).value());
}

Expr sigmoid(const Expr &x) {
    return unless_nan(x, ieee::divide(1.0F, one_plus_exp_of_minus(x)));
}

Expr times_sigmoid(const Expr &factor, const Expr &x) {
    return ieee::divide(factor, one_plus_exp_of_minus(x));
}

// The bound of `exp` lets any result under 2^-120 stand for another, so the power of two is one normal
// number. The result is still zero only where it underflows, since an infinity that it multiplies shows that.
// The polynomial is a minimax fit within ln 2 / 2 of zero, with a relative error of 2^-23.3.
Expr exp_of_negative(const Expr &x) {
    constexpr std::array coefficients = {1.0, 0.9999997, 0.49999148, 0.16667637, 0.041898023, 0.008290297};
    const Expr biased_shift = 0x1.8p23F + f32_bias;
    const Expr shifted = x * like(x, std::numbers::log2e) + biased_shift;
    const Expr k = ieee::subtract(shifted, biased_shift);
    const Expr r = ieee::subtract(x - k * like(x, coarse_ln2), k * like(x, std::numbers::ln2 - coarse_ln2));
    const Expr exponent = ieee::at_least(shifted, 0x1.8p23F + f32_bias - 121);
    const Expr scale = reinterpret<float>(reinterpret<uint32_t>(exponent) << f32_fraction);
    const Expr power = series(r, coefficients.size(), [&](int n) { return coefficients.at(n); });
    return choose(ieee::less(x, -103.972F), ieee::constant(0), ieee::multiply(power, scale));
}

Expr expm1_of_negative(const Expr &x) {
    const Exponential e(bounded(x, -80.0F, 0.0F));
    const Expr scale = power_of_two(e.exponent);
    return ieee::add(scale * e.rest, ieee::subtract(scale, 1.0F));
}

Expr log(const Expr &x) {
    return choose(ieee::is_zero(x), ieee::constant(-INFINITY),
                  choose(ieee::has_sign_bit(x), ieee::constant(NAN),
                         choose(ieee::is_finite(x), log_of_positive(x, Halide::Float(32)), x)));
}

// It is worked out in f64, so that a power which an f32 can hold comes out exactly.
Expr pow(const Expr &x, const Expr &y) {
    constexpr double past_any_logarithm = 1e100;
    const Expr size = magnitude(x);
    const Expr is_ordinary = ieee::is_finite(x) && !ieee::is_zero(x);
    const Expr log_size =
        choose(is_ordinary, log_of_positive(size, Halide::Float(64)),
               select(ieee::is_zero(x), Expr(-past_any_logarithm), Expr(past_any_logarithm)));
    const Expr exponent = bounded(y, -0x1p100F, 0x1p100F);
    const Expr power =
        Exponential(within_exp_range(ieee::multiply(cast<double>(exponent), log_size))).value();

    const Expr is_whole = ieee::equal(floor(exponent), exponent);
    const Expr is_odd = is_whole && !ieee::equal(floor(exponent / 2) * 2, exponent);
    const Expr has_no_value =
        ieee::is_nan(x) || ieee::is_nan(y) || (is_ordinary && ieee::has_sign_bit(x) && !is_whole);
    return choose(
        ieee::is_zero(y) || ieee::equal(x, 1.0F), 1.0F,
        choose(has_no_value, ieee::constant(NAN), choose(is_odd, ieee::times_sign_of(power, x), power)));
}

Expr sin(const Expr &x) {
    return sine(x, 0);
}

Expr cos(const Expr &x) {
    return sine(x, 0.25);
}

Expr tan(const Expr &x) {
    return ieee::divide(sine(x, 0), sine(x, 0.25));
}

Expr asin(const Expr &x) {
    const Expr a = magnitude_up_to(x, 1);
    return only_if(!ieee::is_nan(x) && ieee::at_most(magnitude(x), 1.0F),
                   ieee::times_sign_of(ieee::to_single(angle_of(a, other_side(a))), x));
}

Expr acos(const Expr &x) {
    const Expr a = magnitude_up_to(x, 1);
    return only_if(!ieee::is_nan(x) && ieee::at_most(magnitude(x), 1.0F),
                   angle_from_right(other_side(a), a, ieee::has_sign_bit(x)));
}

Expr atan(const Expr &x) {
    return unless_nan(
        x, ieee::times_sign_of(ieee::to_single(angle_of(magnitude_up_to(x, FLT_MAX), Expr(1.0))), x));
}

Expr atan2(const Expr &y, const Expr &x) {
    constexpr double past_any_ratio = 1e150;
    const auto side = [&](const Expr &value) {
        return choose(ieee::is_finite(value), magnitude_up_to(value, FLT_MAX), Expr(past_any_ratio));
    };
    return only_if(!ieee::is_nan(x) && !ieee::is_nan(y),
                   ieee::times_sign_of(angle_from_right(side(y), side(x), ieee::has_sign_bit(x)), y));
}

Expr sinh(const Expr &x) {
    const Expr e = expm1_in_f64(magnitude_up_to(x, 90));
    const Expr twice = ieee::add(e, ieee::divide(e, ieee::add(e, like(e, 1))));
    return unless_nan(x, ieee::times_sign_of(ieee::to_single(ieee::multiply(twice, like(e, 0.5))), x));
}

Expr cosh(const Expr &x) {
    const Expr e = ieee::add(expm1_in_f64(magnitude_up_to(x, 90)), Expr(1.0));
    return unless_nan(
        x, ieee::to_single(ieee::multiply(ieee::add(e, ieee::divide(like(e, 1), e)), like(e, 0.5))));
}

Expr asinh(const Expr &x) {
    const Expr a = magnitude_up_to(x, FLT_MAX);
    const Expr square = ieee::multiply(a, a);
    const Expr u =
        ieee::add(a, ieee::divide(square, ieee::add(like(a, 1), ieee::sqrt(ieee::add(like(a, 1), square)))));
    return choose(ieee::is_finite(x), ieee::times_sign_of(log1p_of_f64(u), x), x);
}

Expr acosh(const Expr &x) {
    const Expr t = ieee::subtract(cast<double>(bounded(x, 1.0F, FLT_MAX)), Expr(1.0));
    const Expr value = log1p_of_f64(ieee::add(t, ieee::sqrt(ieee::multiply(t, ieee::add(t, like(t, 2))))));
    return only_if(!ieee::is_nan(x) && ieee::at_most(1.0F, x), choose(ieee::is_finite(x), value, x));
}

Expr atanh(const Expr &x) {
    const Expr a = magnitude_up_to(x, std::nextafter(1.0F, 0.0F));
    const Expr twice = log1p_of_f64(ieee::divide(ieee::add(a, a), ieee::subtract(like(a, 1), a)));
    const Expr value =
        choose(ieee::less(magnitude(x), 1.0F), ieee::multiply(twice, 0.5F), ieee::constant(INFINITY));
    return only_if(!ieee::is_nan(x) && ieee::at_most(magnitude(x), 1.0F), ieee::times_sign_of(value, x));
}

Expr tanh(const Expr &x) {
    const Expr e = magnitude(expm1_of_negative(ieee::multiply(magnitude(x), -2.0F)));
    return unless_nan(x, ieee::times_sign_of(ieee::divide(e, ieee::subtract(2.0F, e)), x));
}

Expr erf(const Expr &x) {
    const Expr near_zero =
        x * series(x * x, 9, [](int n) {
            return 2 * std::numbers::inv_sqrtpi * alternating(n) / factorial(n) / (2 * n + 1);
        });
    const Expr elsewhere = 1 - 2 * normal_tail(ieee::multiply(magnitude(x), std::numbers::sqrt2_v<float>));
    return unless_nan(x,
                      choose(ieee::less(magnitude(x), 0.75F), near_zero, ieee::times_sign_of(elsewhere, x)));
}

// It is max(x, 0) + log(1 + exp(-|x|)).
Expr softplus(const Expr &x) {
    const Expr small = transcendental::exp(ieee::negate(magnitude(x)));
    const Expr rest = log_of_ratio(ieee::divide(small, ieee::add(small, 2.0F)), 8);
    return unless_nan(x, ieee::add(choose(ieee::has_sign_bit(x), 0.0F, x), rest));
}

Expr normal_distribution(const Expr &x) {
    const Expr tail = normal_tail(magnitude(x));
    return choose(ieee::has_sign_bit(x), tail, 1 - tail);
}

}  // namespace tilewright::transcendental
