// The `key=value` pairs of a problem's text, and readers for their values.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "problem/vocabulary.h"

namespace tilewright {

// This is far past any limit of `validate`, and low enough that sums of a few numbers cannot overflow.
inline constexpr int64_t largest_number = int64_t{1} << 60;

// Until the whole text is read, a dynamic number is held as a value past any real one.
inline constexpr int64_t bare_mark = int64_t{1} << 62;
inline constexpr int64_t hinted_mark = int64_t{1} << 61;

// Drops a trailing comma and one pair of brackets or quotes, as in a call copied from Python.
std::string_view unwrapped(std::string_view text);

int64_t parse_integer(std::string_view text);
int64_t parse_number(std::string_view text);  // An integer, or the mark for a `?`.
float parse_real(std::string_view text);
std::vector<int64_t> parse_each(std::string_view text, int64_t (*parse)(std::string_view) = parse_number);
std::vector<Padding> parse_paddings(std::string_view text);

template <typename Value>
std::vector<Value> per_axis(std::vector<Value> values, size_t axes) {
    if (values.size() != 1 && values.size() != axes) {
        refuse("{} values for {} spatial ax{}s; give one value, or one per axis", values.size(), axes,
               axes == 1 ? 'i' : 'e');
    }
    values.resize(axes, Value(values.front()));
    return values;
}

// Whatever the op does not take from these is refused.
class Settings {
public:
    explicit Settings(std::string_view text);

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
    bool take_word(std::string_view key, const std::array<Spelling<Value>, Count> &words, Value &value) {
        return take(key, [&](std::string_view text) { value = value_for(text, words, "value"); });
    }

    void refuse_leftovers(Op op) const;

private:
    void add(std::string_view key, std::string_view value);

    std::map<std::string_view, std::string_view> values_;
};

}  // namespace tilewright
