// A network's rules are formulas that nest as deep as the network. Most mention only one size, and only add
// it, scale it, divide it by numbers and compare it. Along the sizes first, first + period, first + 2 *
// period and so on, every part of such a formula is a straight line, until one of its comparisons changes its
// answer. So a few evaluations on lines decide the rules for every size that an axis can have.
#include "compiler/emit/network_rules.h"

#include <map>
#include <ranges>

#include <fmt/ranges.h>

#include "problem/formula_walk.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

bool is_formula_of(Size size, Size::Op op) {
    return !size.is_known() && size.formula()->op == op;
}

// The conditions on one unknown that are straight piece by piece, as operations to work out in turn.
class LinearRules {
public:
    struct Operation {
        Size::Op op;
        std::array<Size, 3> operands;
        std::array<size_t, 3> places =
            {};  // Of the operations that give the operands, unless those are known.
        bool must_hold = false;
    };
    std::vector<Operation> operations;

    explicit LinearRules(int64_t unknown) : unknown_(unknown) {}

    // Leaving a condition out only allows more sizes, so what we prove of the rest stays true.
    void add_if_linear(Size condition) {
        visit_formulas(
            condition, [&](const Formula &formula) { return kinds_.contains(&formula); },
            [&](const Formula &formula) { kinds_.emplace(&formula, kind_of(formula)); });
        if (condition.is_known() || kind_of(condition) == other) {
            return;
        }
        visit_formulas(
            condition, [&](const Formula &formula) { return places_.contains(&formula); },
            [&](const Formula &formula) {
                places_.emplace(&formula, operations.size());
                Operation &operation = operations.emplace_back(Operation{formula.op, formula.operands});
                std::ranges::transform(formula.operands, operation.places.begin(), [&](Size operand) {
                    return operand.is_known() ? 0 : places_.at(operand.formula());
                });
            });
        operations[places_.at(condition.formula())].must_hold = true;
    }

private:
    enum Kind { flat, sloped, other };

    Kind kind_of(Size size) const { return size.is_known() ? flat : kinds_.at(size.formula()); }

    Kind kind_of(const Formula &formula) const {
        const auto [a, b, c] = formula.operands;
        const Kind worst = std::max({kind_of(a), kind_of(b), kind_of(c)});
        switch (formula.op) {
        case Size::Op::given: return a.is(unknown_) ? sloped : other;
        case Size::Op::add:
        case Size::Op::subtract:
        case Size::Op::lesser:
        case Size::Op::greater:
        case Size::Op::choose: return worst;
        case Size::Op::multiply: return kind_of(a) == flat || kind_of(b) == flat ? worst : other;
        case Size::Op::divide:
        case Size::Op::remainder:
        case Size::Op::ceil_div: return b.is_known() && b.least() > 0 ? worst : other;
        case Size::Op::below:
        case Size::Op::equal: return worst == other ? other : flat;
        default: return other;
        }
    }

    int64_t unknown_;
    std::map<const Formula *, Kind> kinds_;
    std::map<const Formula *, size_t> places_;
};

// The values start, start + slope, start + 2 * slope and so on.
struct Line {
    int64_t start = 0, slope = 0;

    Line operator+(Line other) const { return {start + other.start, slope + other.slope}; }
    Line operator-(Line other) const { return {start - other.start, slope - other.slope}; }
};

// Works the rules out for the sizes along a line, and stops before the first at which any part of them bends.
class Stretch {
public:
    enum Verdict { holds, fails, needs_longer_period, too_large };

    int64_t count;              // Of the sizes that the verdict is true of.
    int64_t period_factor = 1;  // With so many times the period, one more quotient would be straight.

    explicit Stretch(Line sizes) : count((max_axis_extent - sizes.start) / sizes.slope + 1), sizes_(sizes) {}

    Verdict judge(const LinearRules &rules) {
        std::vector<Line> lines;
        for (const auto &[op, operands, places, must_hold] : rules.operations) {
            std::array<Line, 3> given;
            for (size_t i = 0; i < given.size(); ++i) {
                given[i] = operands[i].is_known() ? Line{operands[i].least()} : lines[places[i]];
            }
            if (!std::ranges::all_of(given, [&](Line line) { return is_modest(line); })) {
                return too_large;
            }
            lines.push_back(result_of(op, given[0], given[1], given[2]));
            if (period_factor > 1 || !is_modest(lines.back())) {
                return period_factor > 1 ? needs_longer_period : too_large;
            }
            if (must_hold && sign_of(lines.back()) == 0) {
                return fails;
            }
        }
        return holds;
    }

private:
    // Within this, neither our arithmetic overflows nor that of runtime/sizes.h sticks.
    bool is_modest(Line line) const {
        constexpr int64_t most = int64_t{1} << 58;
        const auto is_within = [](int64_t value) { return value > -most && value < most; };
        return is_within(line.start) && is_within(saturating_multiply(line.slope, count));
    }

    // Ends the stretch where the sign would change.
    int sign_of(Line line) {
        if (line.slope != 0 && (line.start == 0 || (line.start < 0) != (line.slope < 0))) {
            count = std::clamp<int64_t>(ceil_div(std::abs(line.start), std::abs(line.slope)), 1, count);
        }
        return line.start > 0 ? 1 : line.start < 0 ? -1 : 0;
    }

    // C rounds towards zero, so a quotient bends where its dividend changes sign.
    Line quotient(Line dividend, int64_t divisor) {
        sign_of(dividend);
        period_factor = divisor / std::gcd(dividend.slope, divisor);
        return {dividend.start / divisor, dividend.slope / divisor};
    }

    Line result_of(Size::Op op, Line a, Line b, Line c) {
        switch (op) {
        case Size::Op::given: return sizes_;
        case Size::Op::add: return a + b;
        case Size::Op::subtract: return a - b;
        case Size::Op::multiply:
            return {saturating_multiply(a.start, b.start), a.slope == 0
                                                               ? saturating_multiply(a.start, b.slope)
                                                               : saturating_multiply(a.slope, b.start)};
        case Size::Op::divide: return quotient(a, b.start);
        case Size::Op::remainder: quotient(a, b.start); return {a.start % b.start};
        case Size::Op::ceil_div: return quotient(a, b.start) + Line{a.start % b.start > 0 ? 1 : 0};
        case Size::Op::lesser: return sign_of(a - b) < 0 ? a : b;
        case Size::Op::greater: return sign_of(a - b) > 0 ? a : b;
        case Size::Op::below: return {sign_of(a - b) < 0 ? 1 : 0};
        case Size::Op::equal: return {sign_of(a - b) == 0 ? 1 : 0};
        case Size::Op::choose: return sign_of(a) != 0 ? b : c;
        default: throw std::logic_error("a rule that is not linear was taken for one");
        }
    }

    Line sizes_;
};

// Every size that meets the rules is within these bounds, and leaves one of these remainders.
struct Allowed {
    int64_t least = max_axis_extent, most = 1;
    std::vector<bool> remainders;  // It has an entry for each remainder by the period.

    int64_t period() const { return std::ssize(remainders); }
    bool has_remainder_of(int64_t size) const { return remainders[(size + period()) % period()]; }

    void shorten_period() {
        for (int64_t shorter = 1; shorter < period(); ++shorter) {
            if (period() % shorter == 0 &&
                std::equal(remainders.begin() + shorter, remainders.end(), remainders.begin())) {
                remainders.resize(shorter);
            }
        }
    }
};

// Gives nothing if no size works, or if the proof would take more than a moment.
std::optional<Allowed> allowed_by(const LinearRules &rules, int64_t period = 1) {
    constexpr int64_t longest_period = 1 << 14;
    int64_t operations_left = 1 << 24;
    Allowed allowed = {.remainders = std::vector<bool>(period)};
    for (int64_t first = 1; first <= period; ++first) {
        for (int64_t size = first; size <= max_axis_extent;) {
            Stretch stretch({size, period});
            const Stretch::Verdict verdict = stretch.judge(rules);
            operations_left -= std::ssize(rules.operations);
            if (verdict == Stretch::too_large || operations_left < 0 ||
                stretch.period_factor > longest_period / period) {
                return std::nullopt;
            }
            if (verdict == Stretch::needs_longer_period) {
                return allowed_by(rules, period * stretch.period_factor);
            }
            if (verdict == Stretch::holds) {
                allowed.remainders[first % period] = true;
                allowed.least = std::min(allowed.least, size);
                allowed.most = std::max(allowed.most, size + (stretch.count - 1) * period);
            }
            size += stretch.count * period;
        }
    }
    allowed.shorten_period();
    return allowed.least <= allowed.most ? std::optional(allowed) : std::nullopt;
}

// The words follow "must be". They differ as their subject is one size or several.
struct Clause {
    Size holds;
    std::string of_one, of_several;
};

// Remainders have plain words only if they lie in one run, which may wrap around.
std::optional<Clause> remainder_clause(Size size, const Allowed &allowed) {
    const int64_t period = allowed.period();
    Shape run_starts;
    for (int64_t remainder = 0; remainder < period; ++remainder) {
        if (allowed.has_remainder_of(remainder) && !allowed.has_remainder_of(remainder - 1)) {
            run_starts.push_back(remainder);
        }
    }
    if (run_starts.size() != 1) {
        return std::nullopt;
    }
    const int64_t length = std::ranges::count(allowed.remainders, true);
    const int64_t first = run_starts.front();
    const int64_t less = (period - first) % period;
    const int64_t more = length - 1 - less;
    const auto words = [&](std::string_view multiple) {
        if (more < 0) {
            return fmt::format("{}{} more than {} of {}", first,
                               length == 1 ? "" : fmt::format(" to {}", first + length - 1), multiple,
                               period);
        }
        return fmt::format("{} of {}{}{}", multiple, period,
                           less == 0 ? "" : fmt::format(", or up to {} less", less),
                           more == 0 ? "" : fmt::format(", or up to {} more", more));
    };
    return Clause{below((size + less) % period, length), words("a multiple"), words("multiples")};
}

// A bound is left out if the remainders imply it.
std::vector<Clause> clauses_for(Size size, const Allowed &allowed) {
    std::vector<Clause> clauses;
    if (const std::optional<Clause> clause = remainder_clause(size, allowed)) {
        clauses.push_back(*clause);
    }
    const auto add_bound = [&](Size holds, const std::string &words) {
        clauses.push_back({holds, words, words});
    };
    const auto has_remainder = [&](int64_t value) { return allowed.has_remainder_of(value); };
    if (std::ranges::any_of(std::views::iota(int64_t{1}, allowed.least), has_remainder)) {
        add_bound(at_most(allowed.least, size), fmt::format("at least {}", allowed.least));
    }
    if (std::ranges::any_of(std::views::iota(allowed.most + 1, max_axis_extent + 1), has_remainder)) {
        add_bound(at_most(size, allowed.most), fmt::format("at most {}", allowed.most));
    }
    return clauses;
}

}  // namespace

Sizes conditions_of(Size truth) {
    Sizes conditions;
    for (Sizes rest = {truth}; !rest.empty();) {
        const Size next = rest.back();
        rest.pop_back();
        if (is_formula_of(next, Size::Op::multiply)) {
            rest.insert(rest.end(), {next.formula()->operands[1], next.formula()->operands[0]});
        } else if (!surely(next)) {
            conditions.push_back(next);
        }
    }
    return conditions;
}

std::vector<PlainRule> plain_rules(const network::Unknowns &unknowns, std::span<const std::string> fields) {
    struct Shared {
        Clause clause;
        std::vector<std::string> subjects;
    };
    std::vector<Shared> all;
    for (int64_t unknown = 0; unknown < std::ssize(fields); ++unknown) {
        LinearRules rules(unknown);
        for (const auto &[holds, status] : unknowns.rules()) {
            // The limits on a tensor are far away, and the status says enough about them.
            for (const Size condition : status == "TW_TOO_LARGE" ? Sizes() : conditions_of(holds)) {
                rules.add_if_linear(condition);
            }
        }
        const std::optional<Allowed> allowed = allowed_by(rules);
        for (const Clause &clause :
             allowed ? clauses_for(network::Unknowns::size(unknown), *allowed) : std::vector<Clause>()) {
            const auto same = std::ranges::find_if(
                all, [&](const Shared &one) { return one.clause.of_one == clause.of_one; });
            if (same == all.end()) {
                all.push_back({clause, {fields[unknown]}});
            } else {
                same->clause.holds = same->clause.holds * clause.holds;
                same->subjects.push_back(fields[unknown]);
            }
        }
    }
    std::vector<PlainRule> rules;
    for (const auto &[clause, subjects] : all) {
        const auto others = std::span(subjects).first(subjects.size() - 1);
        rules.push_back({clause.holds, others.empty()
                                           ? fmt::format("{} must be {}", subjects.back(), clause.of_one)
                                           : fmt::format("{} and {} must be {}", fmt::join(others, ", "),
                                                         subjects.back(), clause.of_several)});
    }
    return rules;
}

Need need_of(Size condition) {
    if (is_formula_of(condition, Size::Op::below)) {
        const auto [a, b, unused] = condition.formula()->operands;
        return b.is_known() ? Need{"needs a size below %lld, and gets %lld", b, a}
                            : Need{"needs a size above %lld, and gets %lld", a, b};
    }
    if (!is_formula_of(condition, Size::Op::equal)) {
        return {"cannot take its input"};
    }
    const auto [a, b, unused] = condition.formula()->operands;
    if (b.is(0) && is_formula_of(a, Size::Op::below)) {
        const auto [larger, smaller, none] = a.formula()->operands;
        return larger.is_known() ? Need{"needs a size of at most %lld, and gets %lld", larger, smaller}
                                 : Need{"needs a size of at least %lld, and gets %lld", smaller, larger};
    }
    if (b.is(0) && is_formula_of(a, Size::Op::remainder)) {
        return {"needs a multiple of %lld, and gets %lld", a.formula()->operands[1],
                a.formula()->operands[0]};
    }
    return {"needs two sizes to be equal, and gets %lld and %lld", a, b};
}

}  // namespace tilewright
