// An integer that is either known now, or a formula of the numbers that a problem leaves to run time.
//
// Shapes, layouts and tilings are worked out once, in Sizes. For a problem without a `?` that is plain
// arithmetic. With one, the same code yields formulas, which the generated C evaluates and hands to the
// pipeline.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "support/integers.h"

namespace tilewright {

struct Formula;

class Size {
public:
    enum class Op {
        given,
        add,
        subtract,
        multiply,
        divide,
        remainder,
        ceil_div,
        lesser,
        greater,
        gcd,
        inverse,
        below,
        equal,
        choose,

        // A model may work a size out in floating point. These give an f64, as a part of a formula that ends
        // in a `floor`. Such a part is never known, and takes none of the arithmetic of integers.
        real_constant,  // Its operands are the two halves of its bits.
        real_of,
        real_add,
        real_multiply,
        real_divide,
        real_greater,
        real_to_f32,

        floor
    };

    constexpr Size(int64_t value = 0) : value_(value) {}
    static Size given(int64_t index, int64_t least);  // Stands for one field of the kernel's shape struct.
    static Size formula(Op op, Size a, Size b = 0, Size c = 0);
    static Size real(double value);
    static constexpr bool gives_real(Op op) { return op >= Op::real_constant && op < Op::floor; }

    bool is_known() const { return formula_ == nullptr; }
    bool is(int64_t value) const { return is_known() && value_ == value; }
    bool is_same_as(Size other) const { return formula_ == other.formula_ && value_ == other.value_; }
    int64_t least() const { return value_; }
    const Formula *formula() const { return formula_; }
    std::optional<double> real_value() const;  // Only a real constant has one.

    // Comparisons go through this conversion, so code that overlooked that a size may be dynamic throws, and
    // does not compute nonsense.
    operator int64_t() const { return is_known() ? value_ : throw_dynamic(); }

private:
    [[noreturn]] static int64_t throw_dynamic();

    int64_t value_;                     // For a formula, this is a lower bound of its value.
    const Formula *formula_ = nullptr;  // Equal formulas are one object.
};

struct Formula {
    Size::Op op;
    std::array<Size, 3> operands;
};

using Sizes = std::vector<Size>;

template <typename A, typename B>
concept WithSize = (std::same_as<A, Size> || std::same_as<B, Size>) &&
                   (std::same_as<A, Size> || std::integral<A>) && (std::same_as<B, Size> || std::integral<B>);

// The x in [0, modulus) with value * x = 1 (mod modulus), for coprime arguments.
int64_t modular_inverse(int64_t value, int64_t modulus);

// A product that overflows gives the nearest end of int64_t's range.
constexpr int64_t saturating_multiply(int64_t a, int64_t b) {
    int64_t product = 0;
    return !__builtin_mul_overflow(a, b, &product) ? product : (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

// These are always inlined, since a planner prices many thousands of plans, and would spend most of its time
// calling them.
#define TILEWRIGHT_SIZE_FUNCTION(name, op, known)                                                            \
    template <typename A, typename B>                                                                        \
        requires WithSize<A, B>                                                                              \
    [[gnu::always_inline]] inline Size name(A first, B second) {                                             \
        const Size left = first;                                                                             \
        const Size right = second;                                                                           \
        const int64_t a = left.least();                                                                      \
        const int64_t b = right.least();                                                                     \
        return left.is_known() && right.is_known() ? Size(known) : Size::formula(Size::Op::op, left, right); \
    }

TILEWRIGHT_SIZE_FUNCTION(operator+, add, a + b)
TILEWRIGHT_SIZE_FUNCTION(operator-, subtract, a - b)
TILEWRIGHT_SIZE_FUNCTION(operator*, multiply, saturating_multiply(a, b))
TILEWRIGHT_SIZE_FUNCTION(operator/, divide, a / b)
TILEWRIGHT_SIZE_FUNCTION(operator%, remainder, a % b)
TILEWRIGHT_SIZE_FUNCTION(ceil_div, ceil_div, ceil_div(a, b))
TILEWRIGHT_SIZE_FUNCTION(lesser, lesser, std::min(a, b))
TILEWRIGHT_SIZE_FUNCTION(greater, greater, std::max(a, b))
TILEWRIGHT_SIZE_FUNCTION(gcd, gcd, std::gcd(a, b))
TILEWRIGHT_SIZE_FUNCTION(modular_inverse, inverse, modular_inverse(a, b))
// A truth is 0 or 1, so the product of two is their "and".
TILEWRIGHT_SIZE_FUNCTION(below, below, a < b ? 1 : 0)
TILEWRIGHT_SIZE_FUNCTION(equal, equal, a == b ? 1 : 0)

#undef TILEWRIGHT_SIZE_FUNCTION

inline Size choose(Size condition, Size if_true, Size if_false) {
    return !condition.is_known() ? Size::formula(Size::Op::choose, condition, if_true, if_false)
           : condition.is(0)     ? if_false
                                 : if_true;
}

template <typename A, typename B>
    requires WithSize<A, B>
Size round_up(A value, B multiple) {
    return ceil_div(value, multiple) * multiple;
}

inline Size at_most(Size a, Size b) {
    return equal(below(b, a), 0);
}

// These ask whether a size could be, or must be, other than zero. It is a truth, or any size that is not
// negative.
inline bool may_be(Size nonzero) {
    return !nonzero.is(0);
}
inline bool surely(Size nonzero) {
    return nonzero.least() > 0;
}

inline Sizes sizes_of(const std::vector<int64_t> &numbers) {
    return {numbers.begin(), numbers.end()};
}

inline Size product_of(const Sizes &factors) {
    return std::accumulate(factors.begin(), factors.end(), Size(1), [](Size a, Size b) { return a * b; });
}

// This lets fmt print a known size.
inline int64_t format_as(Size size) {
    return size;
}

}  // namespace tilewright
