#include "problem/keys.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/ranges.h>

namespace tilewright {
namespace {

constexpr auto truth_words = std::to_array<Spelling<bool>>({
    {"false", false},
    {"no", false},
    {"0", false},
    {"true", true},
    {"yes", true},
    {"1", true},
});

template <typename Number>
std::errc read_digits(std::string_view text, Number &number) {
    if (text.starts_with('+') && !text.starts_with("+-")) {
        text.remove_prefix(1);
    }
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return end == text.end() ? error : std::errc::invalid_argument;
}

}  // namespace

int64_t Keys::read_number(std::string_view word) {
    return parse_integer(word);
}

Shape Keys::read_numbers(std::string_view text) {
    Shape numbers;
    for (const std::string_view word : entries_of(unwrapped(text), ",xX")) {
        numbers.push_back(read_number(word));
    }
    return numbers;
}

std::vector<std::string> Keys::number_texts(const Shape &numbers) const {
    std::vector<std::string> words(numbers.size());
    std::ranges::transform(numbers, words.begin(),
                           [&](const int64_t &number) { return number_text(number); });
    return words;
}

void Keys::flag(std::string_view name, bool &value, bool unstated) {
    word(name, value, truth_words, unstated);
}

void Keys::integer(std::string_view name, int64_t &value, int64_t unstated) {
    key({name, std::to_string(unstated), [&](std::string_view text) { value = parse_integer(text); },
         [&] { return std::to_string(value); }});
}

void Keys::count(std::string_view name, int64_t &value, std::string_view example, int64_t least) {
    key({name, example.empty() ? "0" : "", [&](std::string_view text) { value = read_number(text); },
         [&] { return number_text(value); }, example});
    allow_dynamic(value, {.name = std::string(name), .least = least, .needs_typical_value = true});
}

void Keys::real(std::string_view name, float &value, float unstated) {
    key({name, fmt::to_string(unstated), [&](std::string_view text) { value = parse_real(text); },
         [&] { return fmt::to_string(value); }});
}

void Keys::type(std::string_view name, DataType &value, DataType unstated, int argument) {
    const GivenTensor *tensor = given(argument);
    word(name, value, dtype_words, tensor != nullptr ? tensor->type : unstated);
}

void Keys::shape(std::string_view name, Shape &extents, std::string_view example, int argument) {
    const GivenTensor *tensor = given(argument);
    if (tensor != nullptr) {
        extents = tensor->shape;
    }
    key({name, "", [&](std::string_view text) { extents = read_numbers(text); },
         [&] { return joined(number_texts(extents), "x"); }, tensor != nullptr ? "" : example});
    if (tensor != nullptr && extents.empty()) {
        refuse("the {} needs an axis", name);
    }
}

void Keys::allow_dynamic_extents(Shape &extents, std::string_view prefix, int64_t least) {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
        allow_dynamic(
            extents[axis],
            {.name = fmt::format("{}_{}", prefix, axis), .least = least, .needs_typical_value = true});
    }
}

void visit_keys(Op &op, Keys &keys) {
    keys.shape("input", op.input, "1x3x224x224", op.is_input_gradient() ? -1 : 0);
    for (size_t axis = 0; axis < op.input.size(); ++axis) {
        keys.allow_dynamic(op.input[axis], {.name = axis_name(op.input.size(), axis),
                                            .least = op.takes_empty_tensors() ? 0 : 1,
                                            .shapes_weights = axis == 1 && op.packs_weights()});
    }
    keys.type("dtype", op.dtype, DataType::f32, 0);
    keys.word("layout", op.layout, layout_words, Layout::channels_first);
    op.visit(keys);
}

std::string axis_name(size_t rank, size_t axis) {
    constexpr std::array from_last = {"width", "height", "depth"};
    if (rank > 5) {
        return fmt::format("extent_{}", axis);
    }
    return rank < 3 || axis > 1 ? from_last.at(rank - 1 - axis) : axis == 0 ? "batch" : "channels";
}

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

std::vector<std::string_view> entries_of(std::string_view text, std::string_view separators) {
    const auto is_among = [](char c, std::string_view some) {
        return some.find(c) != std::string_view::npos;
    };
    std::vector<std::string_view> entries;
    size_t begin = 0;
    int64_t depth = 0;
    for (size_t i = 0; i < text.size() && depth >= 0; ++i) {
        depth += is_among(text[i], "([{") ? 1 : is_among(text[i], ")]}") ? -1 : 0;
        if (depth == 0 && is_among(text[i], separators)) {
            entries.push_back(trimmed(text.substr(begin, i - begin)));
            begin = i + 1;
        }
    }
    if (depth != 0) {
        refuse("its brackets do not match");
    }
    entries.push_back(trimmed(text.substr(begin)));
    return entries;
}

int64_t parse_integer(std::string_view text) {
    text = trimmed(text);
    int64_t number = 0;
    const std::errc error = read_digits(text, number);
    if (error == std::errc::invalid_argument) {
        refuse("'{}' is not a whole number{}", excerpt(text),
               text.find_first_of("?{") == 0 ? ", and this one must be known" : "");
    }
    if (error != std::errc{} || number > largest_number || number < -largest_number) {
        refuse("{} is too large: sizes would overflow", excerpt(text));
    }
    return number;
}

float parse_real(std::string_view text) {
    double number = 0;
    if (read_digits(text, number) != std::errc{}) {
        refuse("'{}' is not a number", excerpt(text));
    }
    const auto single = static_cast<float>(number);
    if (std::isinf(single) && !std::isinf(number)) {
        refuse("{} overflows f32", excerpt(text));
    }
    return single;
}

Shape parse_integers(std::string_view text) {
    const std::vector<std::string_view> words = entries_of(unwrapped(text), ",xX");
    Shape numbers(words.size());
    std::ranges::transform(words, numbers.begin(), parse_integer);
    return numbers;
}

std::string per_axis_text(std::span<const std::string> values) {
    const bool are_equal = std::ranges::adjacent_find(values, std::ranges::not_equal_to{}) == values.end();
    return joined(are_equal && !values.empty() ? values.first(1) : values);
}

std::string joined(std::span<const std::string> words, std::string_view separator) {
    return fmt::to_string(fmt::join(words, separator));
}

}  // namespace tilewright
