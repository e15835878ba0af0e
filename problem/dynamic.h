// Dynamic problems, in which a `?` leaves some numbers to run time.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "problem/keys.h"

namespace tilewright {

struct Problem;

// One of the numbers that a problem may leave to run time. `value` points into the op.
struct Number : RunTimeField {
    Slot slot;
    int64_t *value = nullptr;
};

// All of them, and those that it does leave, in the order of the text.
std::vector<Number> numbers_of(const Op &op);
std::vector<Number> dynamic_numbers(const Op &op);

// These find a number by its address, so it must be the op's own field, and no copy of that.
Slot slot_of(const Op &op, const int64_t &number);
bool is_dynamic(const Op &op, const int64_t &number);

// Gives each of an op's numbers as a Size: itself, or the field of the shape struct that stands for it.
class SizeOf {
public:
    explicit SizeOf(const Op &op);

    Size operator()(const int64_t &number) const {
        return sizes_.empty() ? Size(number) : sizes_.at(&number);
    }
    Size operator()(int64_t &&) const = delete;
    Sizes operator()(const Shape &numbers) const;

    Size extra_field(size_t index) const { return Size::given(fields_ + static_cast<int64_t>(index), 0); }

private:
    std::map<const int64_t *, Size> sizes_;
    int64_t fields_ = 0;
};

// Helps an op to give each bare `?` a value. The problem has yet to be validated, so each number that is read
// is first brought within the limits.
class Guesser {
public:
    explicit Guesser(Op &op);

    bool is_bare(const int64_t &number) const { return bare_.contains(&number); }
    static int64_t positive(int64_t number);

    // Gives a bare `?` this value, and returns what the number then is.
    int64_t guess(int64_t &number, int64_t value) const;

    // Gives a bare extent of the input a usual value for its axis, or `least` if that is more.
    void guess_extent(size_t axis, int64_t least) const;

private:
    Op &op_;
    std::set<const int64_t *> bare_;
};

// A problem or an op at its typical sizes, with nothing left dynamic.
template <typename Any>
Any typical(Any problem) {
    static_cast<Op &>(problem).dynamic.clear();
    return problem;
}

// Returns the dynamic problem with the numbers of `sized` as its typical ones. Refuses a `sized` that differs
// from it in anything but its dynamic numbers.
Problem at_sizes(const Problem &dynamic, const Problem &sized);

// One field of the shape struct that a dynamic kernel takes. Those of the op's `extra_fields` come last, and
// have no slot.
struct ShapeField : RunTimeField {
    int64_t value = 0;
    std::optional<Slot> slot = {};
};
std::vector<ShapeField> shape_fields(const Op &op);

// A dynamic kernel checks its sizes against these at run time. `validate` holds a problem's text to the same
// rules, and explains them in words.
struct ShapeRule {
    Size holds;
    std::string_view status;  // The `tw_status` that the kernel returns if the rule does not hold.
};

// Returns the rules in the order in which they must be checked. They assume that each field is within its own
// range.
std::vector<ShapeRule> shape_rules(const Op &op);

}  // namespace tilewright
