#include "problem/settings.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tilewright {
namespace {

constexpr auto all_keys =
    std::to_array<std::string_view>({"input",        "weight",        "stride",
                                     "padding",      "dilation",      "output_padding",
                                     "groups",       "bias",          "padding_mode",
                                     "activation",   "mode",          "value",
                                     "dtype",        "layout",        "output_layout",
                                     "math",         "input_strides", "output_strides",
                                     "output_dtype", "map",           "steps",
                                     "axes",         "kind",          "epsilon",
                                     "kernel",       "ceil_mode",     "count_include_pad",
                                     "input_steps",  "upsample",      "moments",
                                     "input_within", "output_within"});

template <typename Number>
std::errc read_number(std::string_view text, Number &number) {
    if (text.starts_with('+') && !text.starts_with("+-")) {
        text.remove_prefix(1);
    }
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return end == text.end() ? error : std::errc::invalid_argument;
}

}  // namespace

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

int64_t parse_number(std::string_view text) {
    text = trimmed(text);
    if (!text.starts_with('?')) {
        return parse_integer(text);
    }
    return text.size() == 1 ? bare_mark
                            : hinted_mark + std::max(parse_integer(text.substr(1)), 1 - largest_number);
}

std::vector<int64_t> parse_each(std::string_view text, int64_t (*parse)(std::string_view)) {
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

// A value may hold blanks, so it runs up to the word before the next '='.
Settings::Settings(std::string_view text) {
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

void Settings::refuse_leftovers(Op op) const {
    if (values_.empty()) {
        return;
    }
    const auto &[key, value] = *values_.begin();
    const bool is_pad = op == Op::pad || op == Op::pad_grad;
    const std::string_view hint = key == "mode" && op <= Op::conv_transpose ? "; did you mean 'padding_mode'?"
                                  : key == "padding_mode" && is_pad         ? "; did you mean 'mode'?"
                                                                            : "";
    refuse("{}={}: {} does not take this key{}", key, excerpt(value), word_for(op, op_words), hint);
}

void Settings::add(std::string_view key, std::string_view value) {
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

}  // namespace tilewright
