#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "problem/dynamic.h"
#include "problem/text.h"
#include "problem/validate.h"
#include "problem/vocabulary.h"
#include "support/integers.h"

namespace tilewright {
namespace {

// Far past any limit of `validate`, and low enough that sums of a few numbers cannot overflow.
constexpr int64_t largest_number = int64_t{1} << 60;

constexpr auto all_keys = std::to_array<std::string_view>(
    {"input", "weight", "stride", "padding", "dilation", "output_padding", "groups", "bias", "padding_mode",
     "activation", "mode", "value", "dtype", "layout", "math"});

// Lower case, with the characters that word processors and papers put in made plain.
std::string normalised(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> replacements = {{
        {"\xef\xbb\xbf", ""},  // Byte-order mark.
        {"\u00a0", " "},
        {"\u00d7", "x"},
        {"\u2212", "-"},
        {"\r", " "},
        {"\n", " "},
    }};
    std::string plain = lowercase(text);
    for (const auto &[from, to] : replacements) {
        for (size_t at = 0; (at = plain.find(from, at)) != std::string::npos;) {
            plain.replace(at, from.size(), to);
        }
    }
    return plain;
}

// Drops a trailing comma and one pair of brackets or quotes, as in a call copied from Python.
std::string_view unwrapped(std::string_view text) {
    const auto without_comma = [](std::string_view piece) {
        piece = trimmed(piece);
        return piece.ends_with(',') ? trimmed(piece.substr(0, piece.size() - 1)) : piece;
    };
    text = without_comma(text);
    for (const std::string_view pair : {"()", "[]", "''", "\"\""}) {
        if (text.size() >= 2 && text.front() == pair.front() && text.back() == pair.back()) {
            return without_comma(text.substr(1, text.size() - 2));
        }
    }
    return text;
}

template <typename Number>
std::errc read_number(std::string_view text, Number &number) {
    if (text.starts_with('+') && !text.starts_with("+-")) {
        text.remove_prefix(1);
    }
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return end == text.end() ? error : std::errc::invalid_argument;
}

int64_t parse_integer(std::string_view text) {
    text = trimmed(text);
    int64_t number = 0;
    const std::errc error = read_number(text, number);
    if (error == std::errc::invalid_argument) {
        refuse("'{}' is not a whole number", excerpt(text));
    }
    if (error != std::errc{} || number > largest_number || number < -largest_number) {
        refuse("{} is too large: sizes would overflow", excerpt(text));
    }
    return number;
}

// Until the whole text is read, a dynamic number is held as a value past any real one.
constexpr int64_t bare_mark = int64_t{1} << 62;
constexpr int64_t hinted_mark = int64_t{1} << 61;

int64_t parse_number(std::string_view text) {
    text = trimmed(text);
    if (!text.starts_with('?')) {
        return parse_integer(text);
    }
    return text.size() == 1 ? bare_mark
                            : hinted_mark + std::max(parse_integer(text.substr(1)), 1 - largest_number);
}

void take_marks(Problem &problem) {
    for (const Slot slot : slots_of(problem)) {
        if (int64_t &number = number_at(problem, slot); number > largest_number) {
            problem.dynamic[slot] = number != bare_mark;
            number -= number == bare_mark ? bare_mark : hinted_mark;
        }
    }
    guess_typical_numbers(problem);
}

std::vector<int64_t> parse_each(std::string_view text, int64_t (*parse)(std::string_view) = parse_number) {
    std::vector<int64_t> numbers;
    for (const std::string_view piece : split(unwrapped(text), ",xX")) {
        numbers.push_back(parse(piece));
    }
    return numbers;
}

float parse_real(std::string_view text) {
    double number = 0;
    if (read_number(text, number) != std::errc{}) {
        refuse("'{}' is not a number", excerpt(text));
    }
    const auto single = static_cast<float>(number);
    if (std::isinf(single) && !std::isinf(number)) {
        refuse("{} overflows f32", excerpt(text));
    }
    return single;
}

std::vector<Padding> parse_paddings(std::string_view text) {
    std::vector<Padding> paddings;
    for (const std::string_view entry : split(text, ",x")) {
        const std::vector<std::string_view> ends = split(entry, ":");
        if (ends.size() > 2) {
            refuse("'{}' is neither a number nor begin:end", excerpt(entry));
        }
        paddings.push_back({parse_number(ends.front()), parse_number(ends.back())});
    }
    return paddings;
}

template <typename Value>
std::vector<Value> per_axis(std::vector<Value> values, size_t axes) {
    if (values.size() != 1 && values.size() != axes) {
        refuse("{} values for {} spatial ax{}s; give one value, or one per axis", values.size(), axes,
               axes == 1 ? 'i' : 'e');
    }
    values.resize(axes, Value(values.front()));
    return values;
}

// The `key=value` pairs of one problem. Whatever the op does not take from it is refused.
class Settings {
public:
    // A value may hold blanks, so it runs up to the word before the next '='.
    explicit Settings(std::string_view text) {
        const std::vector<std::string_view> pieces = split(text, "=");
        std::string_view key;
        for (size_t i = 0; i < pieces.size(); ++i) {
            const std::string_view piece = trimmed(pieces[i]);
            const size_t next_key = i + 1 < pieces.size() ? piece.find_last_of(" \t,") + 1 : piece.size();
            const std::string_view value = trimmed(piece.substr(0, next_key));
            if (i > 0) {
                add(key, value);
            } else if (!value.empty()) {
                refuse("'{}' is not of the form key=value", excerpt(value));
            }
            key = piece.substr(next_key);
        }
    }

    // Calls `read` with the key's value, if it has one.
    template <typename Read>
    bool take(std::string_view key, Read read) {
        const auto node = values_.extract(key);
        if (!node.empty()) {
            refusing_at(fmt::format("{}={}", key, excerpt(node.mapped())),
                        [&] { read(unwrapped(node.mapped())); });
        }
        return !node.empty();
    }

    template <typename Value, size_t Count>
    void take_word(std::string_view key, const std::array<Spelling<Value>, Count> &words, Value &value) {
        take(key, [&](std::string_view text) { value = value_for(text, words, "value"); });
    }

    void refuse_leftovers(Op op) const {
        if (values_.empty()) {
            return;
        }
        const auto &[key, value] = *values_.begin();
        const bool is_pad = op == Op::pad || op == Op::pad_grad;
        const std::string_view hint = key == "mode"                     ? "; did you mean 'padding_mode'?"
                                      : key == "padding_mode" && is_pad ? "; did you mean 'mode'?"
                                                                        : "";
        refuse("{}={}: {} does not take this key{}", key, excerpt(value), word_for(op, op_words), hint);
    }

private:
    void add(std::string_view key, std::string_view value) {
        if (std::ranges::find(all_keys, key) == all_keys.end()) {
            refuse("unknown key '{}'; {}", excerpt(key), suggestion(key, all_keys));
        }
        if (value.empty()) {
            refuse("{}= has no value", key);
        }
        if (const auto [first, is_new] = values_.emplace(key, value); !is_new) {
            refuse("{}={}: repeated key; it is already {}", key, excerpt(value), excerpt(first->second));
        }
    }

    std::map<std::string_view, std::string_view> values_;
};

// PyTorch's rule: the odd element goes at the end.
std::vector<Padding> same_padding(const Problem &problem) {
    if (problem.op == Op::conv_transpose) {
        refuse("conv_transpose needs explicit padding");
    }
    std::vector<Padding> paddings;
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        const ConvAxis axis = problem.axis(i);
        if (std::max({axis.kernel, axis.stride, axis.dilation}) > largest_number) {
            refuse("needs a known kernel size, stride and dilation; leave the padding to run time too");
        }
        if (axis.stride > 1) {
            refuse("needs a stride of 1, not {}; give begin:end for each axis", axis.stride);
        }
        const int64_t reach =
            saturating_product({std::max<int64_t>(axis.kernel - 1, 0), std::abs(axis.dilation)});
        const int64_t total = std::min(reach, largest_number);
        paddings.push_back({total / 2, total - total / 2});
    }
    return paddings;
}

void read_activation(std::string_view text, Problem &problem) {
    const std::vector<std::string_view> parts = split(text, ":");
    problem.activation = value_for(trimmed(parts.front()), activation_words, "value");
    if (problem.activation != Activation::none && problem.is_gradient()) {
        refuse("a gradient takes no activation");
    }
    if (parts.size() != (problem.activation == Activation::leaky_relu ? 2 : 1)) {
        refuse("leaky_relu, and only it, takes a slope, as in leaky_relu:0.01");
    }
    problem.slope = parts.size() == 2 ? parse_real(trimmed(parts.back())) : 0;
    if (!std::isfinite(problem.slope)) {
        refuse("the slope must be finite");
    }
}

void read_convolution(Settings &settings, Problem &problem) {
    if (problem.input.size() < 3 || problem.input.size() > 5) {
        refuse("input={}: a convolution's input has 3 to 5 axes, NxCx[Dx][Hx]W", shape_text(problem.input));
    }
    const bool has_weight = settings.take("weight", [&](std::string_view text) {
        problem.weight = parse_each(text);
        if (problem.weight.size() != problem.input.size()) {
            refuse("has {} axes, but input has {}", problem.weight.size(), problem.input.size());
        }
    });
    if (!has_weight) {
        refuse("the key 'weight' is missing, as in weight=64x3x7x7");
    }

    const size_t axes = problem.input.size() - 2;
    const auto take_per_axis = [&](std::string_view key, std::vector<int64_t> &values) {
        settings.take(key, [&](std::string_view text) { values = per_axis(parse_each(text), axes); });
    };
    problem.stride = problem.dilation = std::vector<int64_t>(axes, 1);
    problem.output_padding.resize(axes);
    problem.padding.resize(axes);
    take_per_axis("stride", problem.stride);
    take_per_axis("dilation", problem.dilation);
    if (problem.op == Op::conv_transpose) {
        take_per_axis("output_padding", problem.output_padding);
    }
    settings.take("padding", [&](std::string_view text) {
        if (text != "valid") {
            problem.padding = text == "same" ? same_padding(problem) : per_axis(parse_paddings(text), axes);
        }
    });
    settings.take("groups", [&](std::string_view text) { problem.groups = parse_number(text); });
    settings.take_word("padding_mode", padding_mode_words, problem.mode);
    settings.take("activation", [&](std::string_view text) { read_activation(text, problem); });
    settings.take_word("bias", bias_words, problem.bias);
    if (problem.is_input_gradient()) {
        problem.bias = Bias::none;
    } else if (problem.bias == Bias::f32 && problem.dtype == DataType::f32) {
        problem.bias = Bias::tensor_type;
    }
}

void read_pad(Settings &settings, Problem &problem) {
    if (problem.input.size() > 5) {
        refuse("input={}: a pad's input has 1 to 5 axes", excerpt(shape_text(problem.input)));
    }
    problem.padding.resize(problem.input.size());
    settings.take("padding", [&](std::string_view text) {
        const std::vector<Padding> trailing = parse_paddings(text);
        if (trailing.size() > problem.input.size()) {
            refuse("{} entries for {} axes; write each axis as p or begin:end", trailing.size(),
                   problem.input.size());
        }
        std::ranges::copy_backward(trailing, problem.padding.end());
    });
    settings.take_word("mode", mode_words, problem.mode);
    settings.take("value", [&](std::string_view text) { problem.value = parse_real(text); });
    if (problem.is_gradient()) {
        problem.value = 0;
    }
    if (problem.math == Math::strict) {
        problem.math = Math::fast;  // A pad has only one way to add, and it is strict.
    }
}

}  // namespace

std::vector<int64_t> parse_integers(std::string_view text) {
    return parse_each(text, parse_integer);
}

Problem parse_unvalidated(std::string_view text) {
    const std::string plain = normalised(text);
    const std::string_view line = trimmed(plain);
    const std::string_view op = line.substr(0, line.find_first_of(" \t"));
    if (op.empty() || op.find('=') != std::string_view::npos) {
        refuse("a problem starts with its op, as in \"conv input=1x3x224x224 weight=64x3x7x7\"");
    }
    Problem problem;
    problem.op = value_for(op, op_words, "op");
    Settings settings(line.substr(op.size()));
    if (!settings.take("input", [&](std::string_view value) { problem.input = parse_each(value); })) {
        refuse("the key 'input' is missing, as in input=1x3x224x224");
    }
    settings.take_word("dtype", dtype_words, problem.dtype);
    settings.take_word("layout", layout_words, problem.layout);
    settings.take_word("math", math_words, problem.math);
    if (problem.is_pad()) {
        read_pad(settings, problem);
    } else {
        read_convolution(settings, problem);
    }
    settings.refuse_leftovers(problem.op);
    take_marks(problem);
    return problem;
}

Problem parse_problem(std::string_view text) {
    Problem problem = parse_unvalidated(text);
    validate(problem);
    return problem;
}

}  // namespace tilewright
