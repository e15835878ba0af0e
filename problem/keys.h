// An op lists its keys once, to one of these visitors. One visitor reads a problem's text, one prints it, and
// one finds the numbers that may be left to run time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "problem/vocabulary.h"

namespace tilewright {

// This is far past any limit of `validate`, and low enough that sums of a few numbers cannot overflow.
inline constexpr int64_t largest_number = int64_t{1} << 60;

// Until the whole text is read, a number that is left to run time is held as a mark, past any real number.
constexpr bool is_mark(int64_t number) {
    return number > largest_number;
}

struct Key {
    std::string_view name;
    // The value of a key that is left out. If this is empty, nothing is read in its place.
    std::string unstated;
    std::function<void(std::string_view)> read;
    std::function<std::string()> write;
    std::string_view example = {};  // Only a key that must be given has one.
};

// What a dynamic kernel makes of a number that is left to run time.
struct RunTimeField {
    std::string name;  // In the shape struct. A number that follows from the others has none.
    int64_t least = 1;
    bool shapes_weights = false;       // If this is true, packed weights serve only one value of it.
    bool needs_typical_value = false;  // If this is true, no value can be guessed for a bare `?`.
};

// A tensor whose shape and type the reader is told, so that the text need not state them.
struct GivenTensor {
    Shape shape;
    DataType type = DataType::f32;
};

class Keys {
public:
    virtual ~Keys() = default;

    virtual void key(const Key &key) = 0;

    // Says that this number of the latest key may be left to run time.
    virtual void allow_dynamic(int64_t & /*number*/, const RunTimeField & /*field*/) {}

    // A key's `read` and `write` pass each such number through these.
    virtual int64_t read_number(std::string_view word);
    virtual std::string number_text(const int64_t &number) const { return std::to_string(number); }

    // The same for a list of them.
    Shape read_numbers(std::string_view text);
    std::vector<std::string> number_texts(const Shape &numbers) const;

    // The usual kinds of key follow.

    template <typename Value, size_t Count>
    void word(std::string_view name, Value &value, const std::array<Spelling<Value>, Count> &words,
              Value unstated) {
        key({name, std::string(word_for(unstated, words)),
             [&](std::string_view text) { value = value_for(text, words, "value"); },
             [&] { return std::string(word_for(value, words)); }});
    }
    void flag(std::string_view name, bool &value, bool unstated = false);
    void integer(std::string_view name, int64_t &value, int64_t unstated);
    void real(std::string_view name, float &value, float unstated = 0);
    // This number may be left to run time. Without an example it may be left out too, and is then zero.
    void count(std::string_view name, int64_t &value, std::string_view example, int64_t least = 0);

    // These describe the tensor that is number `argument` among those that the op reads, or with -1 one that
    // it does not read. A field of the shape struct is named by `prefix` and its axis.
    void type(std::string_view name, DataType &value, DataType unstated, int argument);
    void shape(std::string_view name, Shape &extents, std::string_view example, int argument);
    void allow_dynamic_extents(Shape &extents, std::string_view prefix, int64_t least = 1);

protected:
    virtual const GivenTensor *given(int /*argument*/) const { return nullptr; }
};

// Visits all of an op's keys: those that every op has, and then its own.
void visit_keys(Op &op, Keys &keys);

// What the shape struct calls an axis of a tensor, as in `height`.
std::string axis_name(size_t rank, size_t axis);

// Readers and writers of values.

// Drops a trailing comma and one pair of brackets or quotes, as in a call copied from Python.
std::string_view unwrapped(std::string_view text);

// Splits at the separators that no bracket or brace encloses.
std::vector<std::string_view> entries_of(std::string_view text, std::string_view separators);

int64_t parse_integer(std::string_view text);
float parse_real(std::string_view text);

// Reads `1x2x3`, `1,2,3` or `(1, 2, 3)`.
Shape parse_integers(std::string_view text);

// One value stands for all of the spatial axes.
template <typename Value>
std::vector<Value> per_axis(std::vector<Value> values, size_t axes) {
    if (values.size() != 1 && values.size() != axes) {
        refuse("{} values for {} spatial ax{}s; give one value, or one per axis", values.size(), axes,
               axes == 1 ? 'i' : 'e');
    }
    values.resize(axes, Value(values.front()));
    return values;
}
std::string per_axis_text(std::span<const std::string> values);

std::string joined(std::span<const std::string> words, std::string_view separator = ",");

}  // namespace tilewright
