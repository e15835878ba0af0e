// Sums and products are in f64, so that their errors stay far below an f32's last place at any length.
#include "generators/reduce.h"

#include <cmath>

#include "generators/elements.h"
#include "generators/ieee.h"
#include "generators/transcendental.h"

namespace tilewright {
namespace {

using Halide::cast;
using Halide::Expr;

Expr f64(const Expr &x) {
    return cast<double>(x);
}

Expr square(const Expr &x) {
    return ieee::multiply(x, x);
}

Expr finite_or_zero(const Expr &x) {
    return ieee::choose(ieee::is_finite(x), x, 0.0F);
}

// `terms` gives an element's share of each part of the state, from its value and the centre.
template <typename Terms>
Fold fold_with(Expr (*operation)(const Expr &, const Expr &), const FoldState &empty, Terms terms) {
    return {empty,
            [=](const Expr &x, const Expr &centre, const Expr & /*position*/) { return terms(x, centre); },
            [=](const FoldState &a, const FoldState &b) {
                FoldState both(a.size());
                std::ranges::transform(a, b, both.begin(), operation);
                return both;
            }};
}

template <typename Term>
Fold sum_of(Term term) {
    return fold_with(ieee::add, {f64(0)},
                     [=](const Expr &x, const Expr &) { return FoldState{term(f64(x))}; });
}

Fold extreme_fold(bool is_maximum) {
    return fold_with(is_maximum ? ieee::maximum : ieee::minimum,
                     {ieee::constant(is_maximum ? -INFINITY : INFINITY)},
                     [](const Expr &x, const Expr &) { return FoldState{x}; });
}

// The state is a rank and a position. A rank is an integer that orders the values as the search prefers them,
// with NaN above all; the position settles ties.
Fold search_fold(bool wants_largest, bool wants_last) {
    const auto of_element = [=](const Expr &x, const Expr & /*centre*/, const Expr &position) {
        const Expr size = Halide::reinterpret<int>(ieee::magnitude(x));
        const Expr is_preferred_sign = wants_largest ? !ieee::has_sign_bit(x) : ieee::has_sign_bit(x);
        return FoldState{select(ieee::is_nan(x), INT32_MAX, is_preferred_sign, size, -size), position};
    };
    const auto combine = [=](const FoldState &a, const FoldState &b) {
        const Expr takes_b = b[0] > a[0] || (b[0] == a[0] && (wants_last ? b[1] > a[1] : b[1] < a[1]));
        return FoldState{max(a[0], b[0]), select(takes_b, b[1], a[1])};
    };
    return {{-INT32_MAX, 0}, of_element, combine};
}

// Sums and products are on the bits, so that they wrap around. The result sticks at the ends of its type.
ReduceDefinition of_integers(const Reduce &reduce) {
    using Kind = Reduce::Kind;
    const Kind kind = reduce.kind;
    const auto bits = [](const Expr &x) { return Halide::reinterpret<uint64_t>(x); };
    const auto term = [=](const Expr &value, const Expr & /*centre*/, const Expr &position) {
        const Expr x = cast<int64_t>(value);
        if (reduce.finds_index()) {
            return FoldState{kind == Kind::argmax || kind == Kind::argmax_last ? x : ~x, position};
        }
        const Expr own = kind == Kind::l1 ? abs(x) : kind == Kind::sum_square ? bits(x) * bits(x) : bits(x);
        return FoldState{Halide::reinterpret<int64_t>(own)};
    };
    const auto combine = [=](const FoldState &a, const FoldState &b) {
        const Expr both = kind == Kind::product ? bits(a[0]) * bits(b[0]) : bits(a[0]) + bits(b[0]);
        return FoldState{kind == Kind::max   ? max(a[0], b[0])
                         : kind == Kind::min ? min(a[0], b[0])
                                             : Halide::reinterpret<int64_t>(both)};
    };
    const Halide::Type i64 = Halide::Int(64);
    Fold fold = {{kind == Kind::max   ? i64.min()
                  : kind == Kind::min ? i64.max()
                                      : cast(i64, kind == Kind::product ? 1 : 0)},
                 term,
                 combine};
    if (reduce.finds_index()) {
        fold = {{i64.min(), 0}, term, search_fold(true, kind >= Kind::argmax_last).combine};
    }
    return {Centre::none, fold, [=](const FoldState &total, const Expr & /*centre*/, const Expr &count) {
                const Halide::Type stored = integer_type(reduce.output_type);
                const Expr value =
                    kind == Kind::mean ? div_round_to_zero(total[0], cast(i64, count)) : total.back();
                return FoldState{Halide::saturating_cast(stored, value)};
            }};
}

// `value` gives the output from the fold's one part and the number of elements.
template <typename Value>
ReduceDefinition finished_by(const Fold &fold, Value value) {
    return {Centre::none, fold, [=](const FoldState &total, const Expr & /*centre*/, const Expr &count) {
                return FoldState{value(total.back(), f64(count))};
            }};
}

Expr inverse_root(const Expr &x, float epsilon) {
    return ieee::to_single(ieee::divide(f64(1), ieee::sqrt(ieee::add(x, f64(epsilon)))));
}

ReduceDefinition moments(float epsilon) {
    const auto terms = [](const Expr &x, const Expr &centre) {
        const Expr distance = ieee::subtract(f64(x), f64(finite_or_zero(centre)));
        return FoldState{distance, square(distance)};
    };
    const auto finish = [=](const FoldState &total, const Expr &centre, const Expr &count) {
        const Expr mean_distance = ieee::divide(total[0], f64(count));
        const Expr variance = ieee::subtract(ieee::divide(total[1], f64(count)), square(mean_distance));
        return FoldState{ieee::to_single(ieee::add(f64(finite_or_zero(centre)), mean_distance)),
                         inverse_root(ieee::maximum(variance, f64(0)), epsilon)};
    };
    return {Centre::first_element, fold_with(ieee::add, {f64(0), f64(0)}, terms), finish};
}

// A softmax of infinities has no value, but their log_sum_exp has one.
ReduceDefinition exponentials(bool takes_logarithm) {
    const auto shift = [=](const Expr &centre) { return takes_logarithm ? finite_or_zero(centre) : centre; };
    const auto terms = [=](const Expr &x, const Expr &centre) {
        return FoldState{f64(transcendental::exp(ieee::subtract(x, shift(centre))))};
    };
    const auto finish = [=](const FoldState &total, const Expr &centre, const Expr & /*count*/) {
        const Expr sum = ieee::to_single(total[0]);
        return takes_logarithm ? FoldState{ieee::add(shift(centre), transcendental::log(sum))}
                               : FoldState{centre, sum};
    };
    return {Centre::maximum, fold_with(ieee::add, {f64(0)}, terms), finish};
}

}  // namespace

Fold maximum_fold() {
    return extreme_fold(true);
}

FoldState moments_about(const Expr &centre, const FoldState &state, const Expr &old_centre,
                        const Expr &count) {
    const Expr shift = ieee::subtract(f64(finite_or_zero(old_centre)), f64(finite_or_zero(centre)));
    const Expr sum = ieee::add(state[0], ieee::multiply(shift, f64(count)));
    return {sum, ieee::add(state[1], ieee::multiply(shift, ieee::add(state[0], sum)))};
}

ReduceDefinition definition_of(const Reduce &reduce) {
    if (reduce.is_exact()) {
        return of_integers(reduce);
    }
    const auto as_it_is = [](const Expr &total, const Expr & /*count*/) { return total; };
    const auto rounded = [](const Expr &total, const Expr & /*count*/) { return ieee::to_single(total); };
    const Fold sum = sum_of(f64);
    const Fold sum_of_squares = sum_of(square);

    switch (reduce.kind) {
    case Reduce::sum: return finished_by(sum, rounded);
    case Reduce::mean:
        return finished_by(sum, [](const Expr &total, const Expr &count) {
            return ieee::to_single(ieee::divide(total, count));
        });
    case Reduce::product:
        return finished_by(fold_with(ieee::multiply, {f64(1)},
                                     [](const Expr &x, const Expr &) { return FoldState{f64(x)}; }),
                           rounded);
    case Reduce::max: return finished_by(extreme_fold(true), as_it_is);
    case Reduce::min: return finished_by(extreme_fold(false), as_it_is);
    case Reduce::l1: return finished_by(sum_of(ieee::magnitude), rounded);
    case Reduce::l2:
        return finished_by(sum_of_squares, [](const Expr &total, const Expr &) {
            return ieee::to_single(ieee::sqrt(total));
        });
    case Reduce::sum_square: return finished_by(sum_of_squares, rounded);
    case Reduce::log_sum:
        return finished_by(
            sum, [](const Expr &total, const Expr &) { return transcendental::log(ieee::to_single(total)); });
    case Reduce::argmax: return finished_by(search_fold(true, false), as_it_is);
    case Reduce::argmin: return finished_by(search_fold(false, false), as_it_is);
    case Reduce::argmax_last: return finished_by(search_fold(true, true), as_it_is);
    case Reduce::argmin_last: return finished_by(search_fold(false, true), as_it_is);
    case Reduce::inverse_rms:
        return finished_by(sum_of_squares, [epsilon = reduce.epsilon](const Expr &total, const Expr &count) {
            return inverse_root(ieee::divide(total, count), epsilon);
        });
    case Reduce::moments: return moments(reduce.epsilon);
    case Reduce::log_sum_exp:
    case Reduce::softmax: break;
    }
    return exponentials(reduce.kind == Reduce::log_sum_exp);
}

}  // namespace tilewright
