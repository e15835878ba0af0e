#include "problem/size.h"

#include <bit>
#include <cmath>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace tilewright {
namespace {

constexpr int64_t unbounded = -(int64_t{1} << 61);

// Works out an operation of real numbers if they are constants, as runtime/sizes.h does at run time.
std::optional<Size> real_result(Size::Op op, std::optional<double> a, std::optional<double> b) {
    constexpr auto huge = static_cast<double>(-unbounded);
    if (!a || (!b && op < Size::Op::real_to_f32)) {
        return std::nullopt;
    }
    const double x = *a;
    const double y = b.value_or(0);
    switch (op) {
    case Size::Op::real_add: return Size::real(x + y);
    case Size::Op::real_multiply: return Size::real(x * y);
    case Size::Op::real_divide: return Size::real(x / y);
    case Size::Op::real_greater: return Size::real(x > y || std::isnan(x) ? x : y);
    case Size::Op::real_to_f32: return Size::real(static_cast<float>(x));
    default: return static_cast<int64_t>(std::abs(x) < huge ? std::floor(x) : huge);
    }
}

// This simplifies only enough to keep a known size known, which keeps it out of the run-time code.
std::optional<Size> simplified(Size::Op op, Size a, Size b, Size c) {
    const bool b_is_least = a.is_same_as(b) || (b.is_known() && b.least() <= a.least());
    const bool a_is_least = a.is_known() && a.least() <= b.least();
    const auto is_product_with = [](Size size, Size factor) {
        return !size.is_known() && size.formula()->op == Size::Op::multiply &&
               size.formula()->operands[1].is_same_as(factor);
    };
    const auto when = [](bool applies, Size result) {
        return applies ? std::optional(result) : std::nullopt;
    };
    switch (op) {
    case Size::Op::add: return when(a.is(0) || b.is(0), a.is(0) ? b : a);
    case Size::Op::subtract: return when(b.is(0) || a.is_same_as(b), b.is(0) ? a : Size(0));
    case Size::Op::multiply: return a.is(1) || b.is(0) ? b : when(b.is(1) || a.is(0), a);
    case Size::Op::divide:
    case Size::Op::ceil_div:
        return is_product_with(a, b)
                   ? a.formula()->operands[0]
                   : when(b.is(1) || a.is(0) || a.is_same_as(b), a.is_same_as(b) ? Size(1) : a);
    case Size::Op::remainder: return when(b.is(1) || a.is(0) || a.is_same_as(b) || is_product_with(a, b), 0);
    case Size::Op::lesser: return when(a_is_least || b_is_least, b_is_least ? b : a);
    case Size::Op::greater: return when(a_is_least || b_is_least, b_is_least ? a : b);
    case Size::Op::gcd: return when(a.is(1) || b.is(1), 1);
    case Size::Op::inverse: return when(b.is(1), 0);
    case Size::Op::below:
        return when(b_is_least || (a_is_least && a.least() < b.least()), b_is_least ? 0 : 1);
    case Size::Op::equal:
        return when(a.is_same_as(b) || ((a_is_least || b_is_least) && a.least() != b.least()),
                    a.is_same_as(b) ? 1 : 0);
    case Size::Op::choose: return when(surely(a) || b.is_same_as(c), b);
    case Size::Op::given:
    case Size::Op::real_constant: return std::nullopt;
    case Size::Op::real_of:
        return a.is_known() ? std::optional(Size::real(static_cast<double>(a.least()))) : std::nullopt;
    default: return real_result(op, a.real_value(), b.real_value());
    }
}

// Returns a lower bound of the formula's value. It takes every divisor to be positive.
int64_t least_of(Size::Op op, Size a, Size b, Size c) {
    const bool is_natural = a.least() >= 0 && b.least() >= 0;
    const bool is_bounded = a.least() > unbounded && b.least() > unbounded;
    switch (op) {
    case Size::Op::given: return b;
    case Size::Op::add: return is_bounded ? a.least() + b.least() : unbounded;
    case Size::Op::subtract: return is_bounded && b.is_known() ? a.least() - b.least() : unbounded;
    case Size::Op::multiply: return is_natural ? saturating_multiply(a.least(), b.least()) : unbounded;
    case Size::Op::divide:
    case Size::Op::remainder: return a.least() >= 0 ? 0 : unbounded;
    case Size::Op::ceil_div: return a.least() >= 0 ? std::min<int64_t>(a.least(), 1) : unbounded;
    case Size::Op::lesser: return std::min(a.least(), b.least());
    case Size::Op::greater: return std::max(a.least(), b.least());
    case Size::Op::gcd: return 1;
    case Size::Op::choose: return std::min(b.least(), c.least());
    default: return op > Size::Op::choose ? unbounded : 0;
    }
}

}  // namespace

Size Size::given(int64_t index, int64_t least) {
    return formula(Op::given, index, least);
}

Size Size::real(double value) {
    const auto bits = std::bit_cast<uint64_t>(value);
    return formula(Op::real_constant, static_cast<int64_t>(bits >> 32), static_cast<uint32_t>(bits));
}

std::optional<double> Size::real_value() const {
    if (is_known() || formula_->op != Op::real_constant) {
        return std::nullopt;
    }
    const auto half = [&](int i) { return static_cast<uint64_t>(formula_->operands[i].least()); };
    return std::bit_cast<double>(half(0) << 32 | half(1));
}

Size Size::formula(Op op, Size a, Size b, Size c) {
    if (const std::optional<Size> simpler = simplified(op, a, b, c)) {
        return *simpler;
    }
    const auto key = [](Size size) { return std::pair(size.formula_, size.value_); };
    static std::map<std::pair<Op, std::array<std::pair<const Formula *, int64_t>, 3>>, Formula> formulas;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    Size size = std::clamp(least_of(op, a, b, c), unbounded, -unbounded);
    size.formula_ =
        &formulas.try_emplace({op, {key(a), key(b), key(c)}}, Formula{op, {a, b, c}}).first->second;
    return size;
}

int64_t Size::throw_dynamic() {
    throw std::logic_error("a size that is left to run time was taken as known");
}

int64_t modular_inverse(int64_t value, int64_t modulus) {
    int64_t x = 1;
    int64_t next_x = 0;
    for (int64_t divisor = modulus; divisor != 0;) {
        x = std::exchange(next_x, x - value / divisor * next_x);
        value = std::exchange(divisor, value % divisor);
    }
    return (x % modulus + modulus) % modulus;
}

}  // namespace tilewright
