#include "network/unknowns.h"

#include <charconv>

#include <fmt/ranges.h>

#include "problem/formula_walk.h"
#include "problem/keys.h"
#include "problem/list.h"
#include "problem/validate.h"

namespace tilewright::network {
namespace {

constexpr int64_t most_unknowns = Unknowns::first_found;
constexpr size_t most_found = 4096;
constexpr size_t longest_formula = 2000;
constexpr int deepest_formula = 64;
constexpr size_t most_formulas = 1024;
constexpr int most_printed_operations = 24;

// Counts off the operations of the formula's text. That may be far longer than the formula, which shares its
// parts, so we stop once none is left.
bool fits_within(Size size, int &operations) {
    if (size.is_known() || Unknowns::index_of(size)) {
        return true;
    }
    --operations;
    const auto fits = [&](Size operand) { return fits_within(operand, operations); };
    return operations >= 0 && std::ranges::all_of(size.formula()->operands, fits);
}

}  // namespace

class Unknowns::Parser {
public:
    Parser(Unknowns &unknowns, std::string_view text) : unknowns_(unknowns), rest_(text) {}

    Size whole() {
        const Size size = sum(0);
        if (!rest_.empty()) {
            refuse("unexpected '{}'", excerpt(rest_));
        }
        return size;
    }

private:
    bool accept(std::string_view word) {
        const bool is_next = rest_.starts_with(word);
        rest_.remove_prefix(is_next ? word.size() : 0);
        return is_next;
    }

    Size before(std::string_view end, Size size) {
        if (!accept(end)) {
            refuse("expected '{}'", end);
        }
        return size;
    }

    Size sum_before(std::string_view end, int depth) { return before(end, sum(depth)); }

    static void check_depth(int depth) {
        if (depth > deepest_formula) {
            refuse("nested more than {} deep", deepest_formula);
        }
    }

    static Size bounded(Size size) {
        if (size.is_known() && (size.least() > largest_number || size.least() < -largest_number)) {
            refuse("too large");
        }
        return canonical(size);
    }

    Size sum(int depth) {
        Size size = rest_.starts_with('-') ? Size(0) : product(depth);
        while (rest_.starts_with('+') || rest_.starts_with('-')) {
            const int64_t sign = accept("-") ? -1 : 1;
            accept("+");
            size = bounded(size + product(depth) * sign);
        }
        return size;
    }

    Size product(int depth) {
        Size size = factor(depth);
        while (true) {
            if (accept("*")) {
                size = bounded(size * factor(depth));
            } else if (accept("/")) {
                size = quotient(size, factor(depth));
            } else {
                return size;
            }
        }
    }

    Size quotient(Size dividend, Size divisor) {
        if (!unknowns_.require(at_most(0, dividend) * below(0, divisor))) {
            refuse("divides a negative number, or by one that is not positive");
        }
        return canonical(dividend / divisor);
    }

    Size factor(int depth) {
        check_depth(depth);
        if (accept("floor(")) {
            return floor_of(before(")", real_sum(depth + 1)));
        }
        if (accept("(")) {
            return sum_before(")", depth + 1);
        }
        if (const bool is_least = accept("min("); is_least || accept("max(")) {
            const Size first = sum_before(",", depth + 1);
            const Size second = sum_before(")", depth + 1);
            return canonical(is_least ? lesser(first, second) : greater(first, second));
        }
        const std::string_view word = rest_.substr(0, rest_.find_first_of("+-*/(),"));
        accept(word);
        if (word.find_first_of("0123456789") == 0) {
            return parse_integer(word);
        }
        if (const auto named = unknowns_.named_.find(word); named != unknowns_.named_.end()) {
            return named->second;
        }
        const auto found = std::ranges::find(unknowns_.names_, word);
        if (found == unknowns_.names_.end()) {
            refuse("no size is called '{}'", excerpt(word));
        }
        return Unknowns::size(found - unknowns_.names_.begin());
    }

    Size floor_of(Size real) {
        const Size whole = Size::formula(Size::Op::floor, real);
        if (!unknowns_.require(at_most(whole, largest_number) * at_most(-largest_number, whole))) {
            refuse("takes the floor of a number that is too large, or is not finite");
        }
        return whole;
    }

    Size real_sum(int depth) {
        Size real = real_product(depth);
        while (rest_.starts_with('+') || rest_.starts_with('-')) {
            const bool subtracts = rest_.starts_with('-');
            rest_.remove_prefix(1);
            const Size term = real_product(depth);
            real = Size::formula(
                Size::Op::real_add, real,
                subtracts ? Size::formula(Size::Op::real_multiply, term, Size::real(-1)) : term);
        }
        return real;
    }

    Size real_product(int depth) {
        Size real = real_factor(depth);
        while (rest_.starts_with('*') || rest_.starts_with('/')) {
            const Size::Op op = rest_.starts_with('*') ? Size::Op::real_multiply : Size::Op::real_divide;
            rest_.remove_prefix(1);
            real = Size::formula(op, real, real_factor(depth));
        }
        return real;
    }

    Size real_factor(int depth) {
        check_depth(depth);
        if (accept("(")) {
            return before(")", real_sum(depth + 1));
        }
        if (accept("real(")) {
            return Size::formula(Size::Op::real_of, sum_before(")", depth + 1));
        }
        if (accept("f32(")) {
            return Size::formula(Size::Op::real_to_f32, before(")", real_sum(depth + 1)));
        }
        if (accept("max(")) {
            const Size first = before(",", real_sum(depth + 1));
            return Size::formula(Size::Op::real_greater, first, before(")", real_sum(depth + 1)));
        }
        double number = 0;
        const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
        if (error != std::errc{}) {
            refuse("expected a number, real(, f32( or max( at '{}'", excerpt(rest_));
        }
        rest_.remove_prefix(end - rest_.data());
        return Size::real(number);
    }

    Unknowns &unknowns_;
    std::string_view rest_;
};

void Unknowns::check_name(std::string_view name) const {
    check_identifier(name);
    if (named_.contains(name)) {
        refuse("a formula or a found size already has this name");
    }
}

void Unknowns::define(std::string_view name, std::string_view formula) {
    check_name(name);
    if (named_.size() - found_.size() == most_formulas || std::ranges::count(names_, name) > 0) {
        refuse("a network names at most {} formulas, and none as it does a size", most_formulas);
    }
    named_.emplace(name, parse(formula));
}

void Unknowns::declare(std::string_view name, int64_t typical) {
    check_name(name);
    if (count() == most_unknowns || std::ranges::count(names_, name) > 0) {
        refuse("a network has at most {} sizes, each with a name of its own", most_unknowns);
    }
    if (typical < 1 || typical > max_axis_extent) {
        refuse("typical={}: must be from 1 to {}", typical, max_axis_extent);
    }
    names_.emplace_back(name);
    typical_.push_back(typical);
    all_typical_.resize(first_found + found_.size());
    all_typical_[count() - 1] = typical;
}

int Unknowns::declare_found(std::string_view name, Size typical_size, std::optional<Size> most) {
    check_name(name);
    if (found_.size() == most_found || std::ranges::count(names_, name) > 0) {
        refuse("a network finds at most {} sizes, each with a name of its own", most_found);
    }
    const int64_t usual = typical(typical_size);
    if (usual < 1 || usual > (most ? typical(*most) : max_axis_extent)) {
        refuse("typical={}: must be positive, and within its limit", usual);
    }
    Found one = {std::string(name), most.value_or(0)};
    if (!most) {
        // By default there is room for this many times the typical size.
        constexpr int64_t room = 4;
        declare(fmt::format("most_{}", name), std::min(room * usual, max_axis_extent));
        one.capacity = count() - 1;
        one.most = size(count() - 1);
    }
    all_typical_.resize(first_found + found_.size());
    all_typical_.push_back(usual);
    named_.emplace(name, Size::given(first_found + std::ssize(found_), 0));
    found_.push_back(one);
    ranges_.push_back({0, range(one.most).most});
    return static_cast<int>(found_.size() - 1);
}

std::optional<int64_t> Unknowns::index_of(Size size) {
    const bool is_unknown = !size.is_known() && size.formula()->op == Size::Op::given;
    return is_unknown ? std::optional<int64_t>(size.formula()->operands[0]) : std::nullopt;
}

int Unknowns::stage(Size size) const {
    if (size.is_known() || found_.empty()) {
        return 0;
    }
    const auto is_done = [&](const Formula &formula) { return stages_.contains(&formula); };
    visit_formulas(size, is_done, [&](const Formula &formula) {
        int &latest = stages_[&formula];
        if (formula.op == Size::Op::given) {
            latest = static_cast<int>(std::max<int64_t>(formula.operands[0] - first_found + 1, 0));
        }
        for (const Size operand : formula.operands) {
            latest = std::max(latest, operand.is_known() ? 0 : stages_.at(operand.formula()));
        }
    });
    return stages_.at(size.formula());
}

int Unknowns::stage(const Sizes &sizes) const {
    int latest = 0;
    for (const Size size : sizes) {
        latest = std::max(latest, stage(size));
    }
    return latest;
}

Shape Unknowns::with_found(Shape fields) const {
    if (!found_.empty()) {
        fields.insert(fields.end(), all_typical_.begin() + std::ssize(fields), all_typical_.end());
    }
    return fields;
}

SizeRange Unknowns::range(Size size) const {
    const auto of_unknown = [&](Size unknown) {
        return stage(unknown) == 0 ? SizeRange{unknown, unknown} : ranges_[stage(unknown) - 1];
    };
    return stage(size) == 0 ? SizeRange{size, size} : SizeBounds(of_unknown).of(size);
}

bool Unknowns::require(Size truth, std::string_view status) {
    if (!surely(truth) && required_.insert(truth.formula()).second) {
        (stage(truth) == 0 ? rules_ : rules_of_found_).push_back({truth, status});
    }
    return typical(truth) != 0;
}

bool Unknowns::require_flat(Size truth) {
    const size_t place = rules_.size();
    const bool holds = truth.is_known() || require(truth, "TW_TOO_LARGE");
    if (rules_.size() > place) {
        flat_rules_.insert(place);
    }
    return holds || stage(truth) == 0;
}

Unknowns Unknowns::for_band(int64_t rows, Padding padding) const {
    Unknowns band;
    band.names_ = names_;
    band.names_.insert(band.names_.end(), {"rows", "padding_begin", "padding_end"});
    band.typical_ = typical_;
    band.typical_.insert(band.typical_.end(), {rows, padding.begin, padding.end});
    return band;
}

Size Unknowns::parse(std::string_view text) {
    if (!text.starts_with('{')) {
        return parse_integer(text);
    }
    if (!text.ends_with('}') || text.size() > longest_formula) {
        refuse("a formula stands in braces, and has at most {} characters", longest_formula);
    }
    return refusing_at(excerpt(text), [&] { return Parser(*this, text.substr(1, text.size() - 2)).whole(); });
}

Sizes Unknowns::parse_shape(std::string_view text) {
    Sizes shape;
    for (size_t begin = 0; text != "scalar" && begin <= text.size();) {
        const size_t after = text.substr(begin).starts_with('{') ? text.find('}', begin) : begin;
        const size_t end = std::min(text.find_first_of("x,", after), text.size());
        shape.push_back(parse(text.substr(begin, end - begin)));
        begin = end + 1;
    }
    return shape;
}

std::string Unknowns::formula_text(Size size) const {
    if (size.is_known()) {
        return std::to_string(size.least());
    }
    const auto &[op, operands] = *size.formula();
    if (op == Size::Op::given) {
        return stage(size) == 0 ? names_.at(operands[0]) : found_[stage(size) - 1].name;
    }
    if (const std::optional<double> real = size.real_value()) {
        return fmt::to_string(*real);
    }
    const auto side = [&](Size operand, Size::Op loosest) {
        const Size::Op inner = operand.is_known() ? Size::Op::given : operand.formula()->op;
        const bool is_bare = inner == Size::Op::given || inner >= Size::Op::lesser ||
                             (inner >= loosest && inner != Size::Op::divide);
        return is_bare ? formula_text(operand) : '(' + formula_text(operand) + ')';
    };
    const auto [a, b, unused] = operands;
    switch (op) {
    case Size::Op::add: return side(a, Size::Op::add) + '+' + side(b, Size::Op::add);
    case Size::Op::subtract: return side(a, Size::Op::add) + '-' + side(b, Size::Op::multiply);
    case Size::Op::multiply: return side(a, Size::Op::multiply) + '*' + side(b, Size::Op::multiply);
    case Size::Op::divide: return side(a, Size::Op::multiply) + '/' + side(b, Size::Op::lesser);
    case Size::Op::lesser: return fmt::format("min({},{})", formula_text(a), formula_text(b));
    case Size::Op::greater:
    case Size::Op::real_greater: return fmt::format("max({},{})", formula_text(a), formula_text(b));
    case Size::Op::real_of: return fmt::format("real({})", formula_text(a));
    case Size::Op::real_add: return fmt::format("({}+{})", formula_text(a), formula_text(b));
    case Size::Op::real_multiply: return fmt::format("({}*{})", formula_text(a), formula_text(b));
    case Size::Op::real_divide: return fmt::format("({}/{})", formula_text(a), formula_text(b));
    case Size::Op::real_to_f32: return fmt::format("f32({})", formula_text(a));
    case Size::Op::floor: return fmt::format("floor({})", formula_text(a));
    default: throw std::logic_error("a network's formula has no word for this operation");
    }
}

std::string Unknowns::text(Size size) const {
    const Size plain = canonical(size);
    if (int operations = most_printed_operations; !fits_within(plain, operations)) {
        return "?";
    }
    return plain.is_known() ? formula_text(plain) : '{' + formula_text(plain) + '}';
}

std::string Unknowns::at_typical_sizes(Size truth) const {
    if (truth.is_known()) {
        return "";
    }
    std::set<std::string> sizes;
    substituted(truth, [&](int64_t index) {
        const std::string &name =
            index < first_found ? names_.at(index) : found_.at(index - first_found).name;
        sizes.insert(fmt::format("{}={}", name, all_typical_.at(index)));
        return all_typical_.at(index);
    });
    return fmt::format(
        " at the typical sizes, {}; for an ONNX model, give others as in --input x=1x3x?96x?96",
        fmt::join(sizes, " and "));
}

std::string Unknowns::shape_text(const Sizes &shape) const {
    std::vector<std::string> words(shape.size());
    std::ranges::transform(shape, words.begin(), [&](Size size) { return text(size); });
    return shape.empty() ? "scalar" : fmt::to_string(fmt::join(words, "x"));
}

}  // namespace tilewright::network
