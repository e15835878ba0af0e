#include "network/polynomial.h"

#include <map>

#include "problem/formula_walk.h"
#include "support/refusal.h"

namespace tilewright::network {
namespace {

constexpr size_t most_terms = 256;
constexpr size_t most_factors = 16;
constexpr int64_t largest_coefficient = int64_t{1} << 60;
constexpr int64_t largest_joined_divisor = int64_t{1} << 24;

// An order that does not depend on where formulas lie in memory, so that a build can be repeated.
bool precedes(Size a, Size b) {
    if (a.is_known() || b.is_known()) {
        return a.is_known() && (!b.is_known() || a.least() < b.least());
    }
    const Formula &left = *a.formula();
    const Formula &right = *b.formula();
    if (left.op != right.op) {
        return left.op < right.op;
    }
    const auto [mine, theirs] = std::ranges::mismatch(left.operands, right.operands, &Size::is_same_as);
    return mine != left.operands.end() && precedes(*mine, *theirs);
}

struct TermOrder {
    bool operator()(const Sizes &a, const Sizes &b) const {
        return a.size() != b.size() ? a.size() > b.size()
                                    : std::ranges::lexicographical_compare(a, b, precedes);
    }
};

// The coefficient of each product of factors. The constant comes last.
using Polynomial = std::map<Sizes, int64_t, TermOrder>;

void add_term(Polynomial &sum, Sizes factors, int64_t coefficient) {
    std::ranges::sort(factors, precedes);
    if (coefficient > largest_coefficient || coefficient < -largest_coefficient ||
        factors.size() > most_factors || sum.size() > most_terms) {
        refuse("a size is too large, or its formula too long");
    }
    sum[factors] += coefficient;
    if (sum[factors] == 0) {
        sum.erase(factors);
    }
}

Size size_of(const Polynomial &polynomial) {
    Size sum = 0;
    for (const auto &[factors, coefficient] : polynomial) {
        const Size term = product_of(factors) * std::abs(coefficient);
        sum = coefficient < 0 ? sum - term : sum + term;
    }
    return sum;
}

Size combined(Size::Op op, Size a, Size b, Size c) {
    switch (op) {
    case Size::Op::add: return a + b;
    case Size::Op::subtract: return a - b;
    case Size::Op::multiply: return a * b;
    case Size::Op::divide: return b.is(0) ? b : a / b;
    case Size::Op::remainder: return b.is(0) ? b : a % b;
    case Size::Op::ceil_div: return b.is(0) ? b : ceil_div(a, b);
    case Size::Op::lesser: return lesser(a, b);
    case Size::Op::greater: return greater(a, b);
    case Size::Op::below: return below(a, b);
    case Size::Op::equal: return equal(a, b);
    case Size::Op::choose: return choose(a, b, c);
    case Size::Op::gcd:
    case Size::Op::inverse:
        throw std::logic_error("a network's size has an operation that only planners use");
    default: return Size::formula(op, a, b, c);
    }
}

const Polynomial &expanded(Size size);

bool is_natural(Size size);

bool gives_natural(Size size) {
    const auto [a, b, unused] = size.formula()->operands;
    switch (size.formula()->op) {
    case Size::Op::divide: return true;
    case Size::Op::real_constant: return size.real_value() >= 0.0;
    case Size::Op::real_of:
    case Size::Op::real_to_f32:
    case Size::Op::floor: return is_natural(a);
    case Size::Op::greater:
    case Size::Op::real_greater: return is_natural(b) || is_natural(a);
    case Size::Op::add:
    case Size::Op::multiply:
    case Size::Op::lesser:
    case Size::Op::real_add:
    case Size::Op::real_multiply:
    case Size::Op::real_divide: return is_natural(a) && is_natural(b);
    default: return false;
    }
}

// Whether a factor, or a real number within one, is surely not negative.
bool is_natural(Size size) {
    if (size.least() >= 0 || size.is_known()) {
        return size.least() >= 0;
    }
    thread_local std::map<const Formula *, bool> known;
    const auto found = known.find(size.formula());
    return (found != known.end() ? found : known.emplace(size.formula(), gives_natural(size)).first)->second;
}

// A term that is just a quotient by a number, such as the extent after a strided layer.
bool is_lone_quotient(const Polynomial::value_type &term) {
    const auto &[factors, coefficient] = term;
    return coefficient == 1 && factors.size() == 1 && factors[0].formula()->op == Size::Op::divide &&
           factors[0].formula()->operands[1].is_known();
}

Polynomial quotient(Size dividend, int64_t divisor);

// The quotient of terms that the divisor does not divide. It is in its lowest terms, and (a / b + c) / d
// becomes (a + b * c) / (b * d), so that the formula after many strided layers is as short as that after one.
Polynomial proper_quotient(Polynomial terms, int64_t divisor) {
    int64_t common = divisor;
    for (const auto &[factors, coefficient] : terms) {
        common = factors.empty() ? common : std::gcd(common, coefficient);
    }
    if (common > 1) {
        Polynomial lowest;
        for (const auto &[factors, coefficient] : terms) {
            add_term(lowest, factors, coefficient / common);
        }
        return quotient(size_of(lowest), divisor / common);
    }
    if (std::ranges::count_if(terms, is_lone_quotient) == 1) {
        const auto inner = std::ranges::find_if(terms, is_lone_quotient);
        const auto [a, b, unused] = inner->first[0].formula()->operands;
        if (saturating_multiply(b, divisor) <= largest_joined_divisor) {
            terms.erase(inner);
            return quotient(a + b * size_of(terms), b * divisor);
        }
    }
    return {{{size_of(terms) / divisor}, 1}};
}

// Terms that a known divisor divides come out of the quotient, unless what is left could be negative.
Polynomial quotient(Size dividend, int64_t divisor) {
    Polynomial whole;
    Polynomial rest;
    for (const auto &[factors, coefficient] : expanded(dividend)) {
        const int64_t times =
            factors.empty() || coefficient % divisor == 0 ? floor_div(coefficient, divisor) : 0;
        add_term(whole, factors, times);
        add_term(rest, factors, coefficient - times * divisor);
    }
    const auto may_be_negative = [](const auto &term) {
        return term.second < 0 || !std::ranges::all_of(term.first, is_natural);
    };
    if (std::ranges::any_of(rest, may_be_negative)) {
        return {{{canonical(dividend) / divisor}, 1}};
    }
    if (!size_of(rest).is_known()) {
        for (const auto &[factors, coefficient] : proper_quotient(rest, divisor)) {
            add_term(whole, factors, coefficient);
        }
    }
    return whole;
}

Polynomial expand(Size size) {
    Polynomial result;
    if (size.is_known()) {
        add_term(result, {}, size);
        return result;
    }
    const Size::Op op = size.formula()->op;
    const auto [a, b, c] = size.formula()->operands;
    switch (op) {
    case Size::Op::given: return {{{size}, 1}};
    case Size::Op::add:
    case Size::Op::subtract:
        result = expanded(a);
        for (const auto &[factors, coefficient] : expanded(b)) {
            add_term(result, factors, op == Size::Op::add ? coefficient : -coefficient);
        }
        return result;
    case Size::Op::multiply:
        for (const auto &[left, times] : expanded(a)) {
            for (const auto &[right, coefficient] : expanded(b)) {
                Sizes factors = left;
                factors.insert(factors.end(), right.begin(), right.end());
                add_term(result, factors, saturating_multiply(times, coefficient));
            }
        }
        return result;
    case Size::Op::ceil_div: return expanded((a + b - 1) / b);
    case Size::Op::remainder: return expanded(a - a / b * b);
    default: break;
    }
    if (op == Size::Op::divide && b.is_known() && b.least() > 0) {
        return quotient(a, b);
    }
    Size first = canonical(a);
    Size second = canonical(b);
    if (op == Size::Op::lesser || op == Size::Op::greater) {
        if (const Size gap = canonical(a - b); gap.is_known()) {
            return expanded((gap.least() < 0) == (op == Size::Op::lesser) ? a : b);
        }
        if (precedes(first, second)) {
            std::swap(first, second);
        }
    }
    const Size atom = combined(op, first, second, canonical(c));
    return atom.is_known() || atom.formula()->op != op ? expanded(atom) : Polynomial{{{atom}, 1}};
}

// Formulas share their parts, so each is expanded only once.
const Polynomial &expanded(Size size) {
    thread_local std::map<std::pair<const Formula *, int64_t>, Polynomial> known;
    const std::pair key = {size.formula(), size.least()};
    const auto found = known.find(key);
    return (found != known.end() ? found : known.emplace(key, expand(size)).first)->second;
}

}  // namespace

Size canonical(Size size) {
    return size.is_known() ? size : size_of(expanded(size));
}

bool same(Size a, Size b) {
    return canonical(a).is_same_as(canonical(b));
}

bool same(const Sizes &a, const Sizes &b) {
    return std::ranges::equal(a, b, [](Size left, Size right) { return same(left, right); });
}

Size substituted(Size size, const std::function<Size(int64_t)> &value) {
    std::map<const Formula *, Size> done;
    const auto result_for = [&](Size part) { return part.is_known() ? part : done.at(part.formula()); };
    const auto is_done = [&](const Formula &formula) { return done.contains(&formula); };
    visit_formulas(size, is_done, [&](const Formula &formula) {
        const auto [a, b, c] = formula.operands;
        const Size result = formula.op == Size::Op::given
                                ? value(a)
                                : combined(formula.op, result_for(a), result_for(b), result_for(c));
        // As in the generated C, a number sticks where two of them can still be added.
        done[&formula] = result.is_known()
                             ? Size(std::clamp(result.least(), -largest_coefficient, largest_coefficient))
                             : result;
    });
    return result_for(size);
}

int64_t value_at(Size size, const std::vector<int64_t> &unknowns) {
    return size.is_known() ? size : substituted(size, [&](int64_t index) { return unknowns.at(index); });
}

std::vector<int64_t> value_at(const std::vector<Size> &sizes, const std::vector<int64_t> &unknowns) {
    std::vector<int64_t> numbers(sizes.size());
    std::ranges::transform(sizes, numbers.begin(), [&](Size size) { return value_at(size, unknowns); });
    return numbers;
}

}  // namespace tilewright::network
