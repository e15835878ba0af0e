#include "harness/check/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "problem/narrow_float.h"

namespace tilewright {
namespace {

constexpr Estimate anything = {0, std::numeric_limits<double>::infinity()};

bool are_alike(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

double in_f32(double value) {
    return static_cast<float>(value);
}

double larger(double a, double b) {
    return std::isnan(a) || a > b ? a : b;
}

double smaller(double a, double b) {
    return std::isnan(a) || a < b ? a : b;
}

double softplus(double x) {
    return larger(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

// These are the bounds of docs/numerics.md. Every other step is rounded correctly.
double own_error(StepFunction function, double x, double value) {
    using F = StepFunction;
    constexpr double roundings = 4 * double{std::numeric_limits<float>::epsilon()};
    const double usual = roundings * std::abs(value) + 0x1p-120;
    switch (function) {
    case F::rsqrt:
    case F::exp:
    case F::log:
    case F::erf:
    case F::tanh:
    case F::sigmoid:
    case F::silu:
    case F::hardswish:
    case F::softplus:
    case F::softsign:
    case F::mish:
    case F::asin:
    case F::acos:
    case F::atan:
    case F::sinh:
    case F::cosh:
    case F::asinh:
    case F::acosh:
    case F::atanh:
    case F::atan2:
    case F::pow: return usual;
    case F::tan: return 2 * usual + 0x1p-49 * (1 + value * value);
    case F::elu: return x < 0 ? usual : 0;
    case F::sin:
    case F::cos: return usual + 0x1p-49;
    case F::gelu:
    case F::gelu_tanh: return std::max(usual, roundings * std::min(std::abs(x), 8.0));
    default: return 0;
    }
}

// The least and the greatest of several f32 outcomes.
class Outcomes {
public:
    void add(double value, double error) {
        for (const double end : {value - error, value + error}) {
            const double outcome = in_f32(std::isfinite(value) && error > 0 ? end : value);
            has_nan_ = has_nan_ || std::isnan(outcome);
            least_ = std::fmin(least_, outcome);
            most_ = std::fmax(most_, outcome);
        }
    }

    // `value` is among them, before it is rounded.
    Estimate around(double value) const {
        if (std::isnan(least_) || (!has_nan_ && least_ == most_)) {
            return {in_f32(value), 0};
        }
        return has_nan_ || std::isinf(most_ - least_)
                   ? anything
                   : Estimate{value, std::max(most_ - value, value - least_)};
    }

private:
    double least_ = NAN, most_ = NAN;
    bool has_nan_ = false;
};

// A step is monotonic across so short a range, or flat, except where it has a pole or a jump at zero.
class Trials {
public:
    explicit Trials(Estimate of) {
        add(of.value);
        if (of.error > 0) {
            add(of.value - of.error);
            add(of.value + of.error);
            if (std::abs(of.value) <= of.error) {
                add(0.0);
                add(-0.0);
            }
        }
    }

    const double *begin() const { return values_.data(); }
    const double *end() const { return values_.data() + count_; }

private:
    void add(double value) { values_[count_++] = value; }

    std::array<double, 5> values_{};
    size_t count_ = 0;
};

// Whether the step may jump somewhere between the values that are tried.
bool may_jump(StepFunction function, Estimate x, Estimate y) {
    const double slack = x.error + y.error;
    switch (function) {
    case StepFunction::eq: return slack > 0 && std::abs(x.value - y.value) <= slack;
    case StepFunction::pow: return y.error > 0 && x.value - x.error <= 0;
    case StepFunction::tan: return x.error > 0 && std::abs(std::cos(x.value)) <= x.error;
    case StepFunction::sin:
    case StepFunction::cos: return x.error > 0x1p-12;
    case StepFunction::fmod:
    case StepFunction::mod:
        return slack > 0 && std::abs(std::remainder(x.value, y.value)) <=
                                x.error + (std::abs(x.value / y.value) + 1) * y.error;
    default: return false;
    }
}

int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0) {
        return base == 1 || base == -1 ? integer_power(base, exponent & 1) : 0;
    }
    const auto root = static_cast<uint64_t>(exponent > 1 ? integer_power(base, exponent / 2) : 1);
    return static_cast<int64_t>(root * root * (exponent % 2 == 1 ? base : 1));
}

Estimate estimate_integer_step(const ChainStep &step, std::span<const Estimate> arguments) {
    std::array<int64_t, 3> wholes{};
    for (size_t i = 0; i < arguments.size(); ++i) {
        const auto &[value, error, whole] = arguments[i];
        const bool is_condition = step.function == StepFunction::where && i == 0;
        const auto converted = [&](double real) {
            return is_condition ? (real != 0 ? 1 : 0) : truncated_to(real, step.type);
        };
        if (std::isinf(error) || converted(value - error) != converted(value + error) ||
            (is_condition && error > 0 && std::abs(value) <= error)) {
            return anything;
        }
        wholes[i] = whole && !is_condition ? wrapped_to(*whole, step.type) : converted(value);
    }
    const int64_t result = integer_step_value(step, wholes[0], wholes[1], wholes[2]);
    return gives_truth(step.function) ? Estimate{static_cast<double>(result)} : Estimate::exactly(result);
}

}  // namespace

int64_t truncated_to(double value, DataType integer_type) {
    const double whole = std::isnan(value) ? 0 : std::trunc(value);
    const int64_t most = most_of(integer_type);
    const int64_t least = least_of(integer_type);
    return whole >= static_cast<double>(most)    ? most
           : whole <= static_cast<double>(least) ? least
                                                 : static_cast<int64_t>(whole);
}

int64_t wrapped_to(int64_t whole, DataType integer_type) {
    return integer_type == DataType::u8    ? static_cast<uint8_t>(whole)
           : integer_type == DataType::i8  ? static_cast<int8_t>(whole)
           : integer_type == DataType::i32 ? static_cast<int32_t>(whole)
                                           : whole;
}

int64_t integer_step_value(const ChainStep &step, int64_t x, int64_t y, int64_t z) {
    using F = StepFunction;
    __extension__ using Wide = __int128;
    const Wide rest = y == 0 ? 0 : Wide{x} % y;
    const auto wide = [&]() -> Wide {
        switch (step.function) {
        case F::neg: return -Wide{x};
        case F::abs: return x < 0 ? -Wide{x} : x;
        case F::sign: return x < 0 ? -1 : x > 0 ? 1 : 0;
        case F::relu: return std::max<int64_t>(x, 0);
        case F::add: return Wide{x} + y;
        case F::sub: return Wide{x} - y;
        case F::mul: return Wide{x} * y;
        case F::div: return y == 0 ? 0 : Wide{x} / y;
        case F::fmod: return rest;
        case F::mod: return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
        case F::pow: return integer_power(x, y);
        case F::min: return std::min(x, y);
        case F::max: return std::max(x, y);
        case F::bit_and: return x & y;
        case F::bit_or: return x | y;
        case F::bit_xor: return x ^ y;
        case F::eq: return x == y;
        case F::lt: return x < y;
        case F::le: return x <= y;
        case F::gt: return x > y;
        case F::ge: return x >= y;
        case F::logical_not: return x == 0;
        case F::logical_and: return x != 0 && y != 0;
        case F::logical_or: return x != 0 || y != 0;
        case F::logical_xor: return (x != 0) != (y != 0);
        case F::clamp: return std::min(std::max(x, y), z);
        case F::where: return x != 0 ? y : z;
        default: return x;
        }
    };
    return wrapped_to(static_cast<int64_t>(wide()), step.type);
}

Estimate Estimate::rounded(double value, double error) {
    Outcomes outcomes;
    outcomes.add(value, error);
    return outcomes.around(value);
}

double Estimate::bound(DataType type) const {
    return error + (is_floating(type) ? unit_in_last_place(std::abs(value) + error, type) / 2 : 0);
}

double Estimate::share_of(double found, DataType type) const {
    constexpr double wrong = std::numeric_limits<double>::infinity();
    if (std::isinf(error) || are_alike(found, stored_value(value, type))) {
        return 0;
    }
    if (error == 0) {
        return wrong;
    }
    if (type == DataType::boolean) {
        return (found == 0 || found == 1) && std::abs(value) <= error ? 0 : wrong;
    }
    if (!is_floating(type) || !std::isfinite(found)) {
        return stored_value(value - error, type) <= found && found <= stored_value(value + error, type)
                   ? 0
                   : wrong;
    }
    return std::abs(found - value) / bound(type);
}

double stored_value(double value, DataType type) {
    if (is_floating(type)) {
        return round_to(value, type);
    }
    if (type == DataType::boolean) {
        return value != 0;
    }
    return in_f32(static_cast<double>(truncated_to(value, type)));
}

double step_value(StepFunction function, double x, double y, double z) {
    using F = StepFunction;
    const auto within = [](double value, double low, double high) {
        return smaller(high, larger(low, value));
    };
    switch (function) {
    case F::identity:
    case F::bit_and:
    case F::bit_or:
    case F::bit_xor: break;
    case F::neg: return -x;
    case F::abs: return std::abs(x);
    case F::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case F::floor: return std::floor(x);
    case F::ceil: return std::ceil(x);
    case F::round: return std::nearbyint(x);
    case F::trunc: return std::trunc(x);
    case F::sqrt: return std::sqrt(x);
    case F::rsqrt: return 1 / std::sqrt(x);
    case F::reciprocal: return 1 / x;
    case F::exp: return std::exp(x);
    case F::log: return std::log(x);
    case F::sin: return std::sin(x);
    case F::cos: return std::cos(x);
    case F::tan: return std::tan(x);
    case F::asin: return std::asin(x);
    case F::acos: return std::acos(x);
    case F::atan: return std::atan(x);
    case F::sinh: return std::sinh(x);
    case F::cosh: return std::cosh(x);
    case F::asinh: return std::asinh(x);
    case F::acosh: return std::acosh(x);
    case F::atanh: return std::atanh(x);
    case F::atan2: return std::atan2(x, y);
    case F::erf: return std::erf(x);
    case F::tanh: return std::tanh(x);
    case F::sigmoid: return 1 / (1 + std::exp(-x));
    case F::relu: return x < 0 ? 0 : x;
    case F::relu6: return within(x, 0, 6);
    case F::silu: return x / (1 + std::exp(-x));
    case F::gelu: return x * (std::erfc(-x / std::numbers::sqrt2) / 2);
    case F::gelu_tanh:
        return x * ((1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2);
    case F::hardswish: return x * within(x + 3, 0, 6) / 6;
    case F::softplus: return softplus(x);
    case F::softsign: return x / (1 + std::abs(x));
    case F::mish: return x * std::tanh(softplus(x));
    case F::logical_not: return x == 0;
    case F::is_nan: return std::isnan(x);
    case F::is_inf: return std::isinf(x);
    case F::add: return x + y;
    case F::sub: return x - y;
    case F::mul: return x * y;
    case F::div: return x / y;
    case F::pow: return std::pow(x, y);
    case F::min: return smaller(x, y);
    case F::max: return larger(x, y);
    case F::fmod: return std::fmod(x, y);
    case F::mod: return std::fmod(x, y) != 0 && (x < 0) != (y < 0) ? std::fmod(x, y) + y : std::fmod(x, y);
    case F::eq: return x == y;
    case F::lt: return x < y;
    case F::le: return x <= y;
    case F::gt: return x > y;
    case F::ge: return x >= y;
    case F::logical_and: return x != 0 && y != 0;
    case F::logical_or: return x != 0 || y != 0;
    case F::logical_xor: return (x != 0) != (y != 0);
    case F::leaky_relu: return x < 0 ? x * y : x;
    case F::elu: return x < 0 ? y * std::expm1(x) : x;
    case F::clamp: return within(x, y, z);
    case F::hardsigmoid: return within(in_f32(x * y) + z, 0, 1);
    case F::round_within: return std::nearbyint(std::min(z, x > y ? x : y)) + 0.0;
    case F::where: return x != 0 ? y : z;
    }
    return x;
}

Estimate estimate_step(StepFunction function, std::span<const Estimate> arguments) {
    std::array<Estimate, 3> padded{};
    std::ranges::copy(arguments, padded.begin());
    const auto &[first, second, third] = padded;
    if (std::isinf(first.error + second.error + third.error) || may_jump(function, first, second)) {
        return anything;
    }
    Outcomes outcomes;
    for (const double x : Trials(first)) {
        for (const double y : Trials(second)) {
            for (const double z : Trials(third)) {
                const double value = step_value(function, x, y, z);
                outcomes.add(value, own_error(function, x, value));
            }
        }
    }
    return outcomes.around(step_value(function, first.value, second.value, third.value));
}

Estimate estimate_chain(const Chain &chain, Estimate start, const std::vector<Estimate> &operands) {
    const auto number = [](double value, DataType type) {
        return is_integer(type) ? Estimate::exactly(static_cast<int64_t>(value)) : Estimate{value};
    };
    const auto apply = [](const ChainStep &step, std::span<const Estimate> arguments) {
        return is_integer(step.type) ? estimate_integer_step(step, arguments)
                                     : estimate_step(step.function, arguments);
    };
    return chain.empty() ? start : chain.evaluate(start, operands, number, apply);
}

}  // namespace tilewright
