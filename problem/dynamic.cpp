#include "problem/dynamic.h"

#include <algorithm>
#include <stdexcept>

#include "problem/operands.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

class NumberFinder : public Keys {
public:
    void key(const Key &key) override { next_ = {key.name}; }

    void allow_dynamic(int64_t &number, const RunTimeField &field) override {
        found.push_back({field, next_, &number});
        ++next_.index;
    }

    std::vector<Number> found;

private:
    Slot next_;
};

}  // namespace

std::vector<Number> numbers_of(const Op &op) {
    NumberFinder finder;
    visit_keys(const_cast<Op &>(op), finder);
    return std::move(finder.found);
}

std::vector<Number> dynamic_numbers(const Op &op) {
    std::vector<Number> numbers = op.is_dynamic() ? numbers_of(op) : std::vector<Number>{};
    std::erase_if(numbers, [&](const Number &number) { return !op.dynamic.contains(number.slot); });
    return numbers;
}

Slot slot_of(const Op &op, const int64_t &number) {
    const std::vector<Number> numbers = numbers_of(op);
    const auto found = std::ranges::find(numbers, &number, &Number::value);
    return found != numbers.end() ? found->slot : throw std::logic_error("a number is not the op's own");
}

bool is_dynamic(const Op &op, const int64_t &number) {
    return op.is_dynamic() && op.dynamic.contains(slot_of(op, number));
}

SizeOf::SizeOf(const Op &op) {
    for (const Number &number : op.is_dynamic() ? numbers_of(op) : std::vector<Number>{}) {
        const bool has_field = op.dynamic.contains(number.slot) && !number.name.empty();
        sizes_[number.value] = has_field ? Size::given(fields_++, number.least) : Size(*number.value);
    }
}

Sizes SizeOf::operator()(const Shape &numbers) const {
    Sizes sizes(numbers.size());
    std::ranges::transform(numbers, sizes.begin(), std::cref(*this));
    return sizes;
}

Guesser::Guesser(Op &op) : op_(op) {
    for (const Number &number : dynamic_numbers(op)) {
        if (!op.dynamic.at(number.slot)) {
            bare_.insert(number.value);
        }
    }
}

int64_t Guesser::positive(int64_t number) {
    return std::clamp<int64_t>(number, 1, max_axis_extent);
}

int64_t Guesser::guess(int64_t &number, int64_t value) const {
    number = is_bare(number) ? value : number;
    return std::clamp(number, -max_axis_extent, max_axis_extent);
}

// Extents are primes, so that no tiling looks better for dividing them.
void Guesser::guess_extent(size_t axis, int64_t least) const {
    constexpr std::array<std::array<int64_t, 5>, 5> extents = {
        {{65521}, {251, 251}, {1, 61, 2999}, {1, 61, 59, 59}, {1, 61, 11, 29, 29}}};
    const size_t rank = op_.input.size();
    guess(op_.input[axis], std::max(rank <= extents.size() ? extents[rank - 1][axis] : 5, least));
}

Problem at_sizes(const Problem &dynamic, const Problem &sized) {
    Problem moved = dynamic;
    const std::vector<Number> wanted = numbers_of(sized);
    for (const Number &number : dynamic_numbers(moved)) {
        if (const auto found = std::ranges::find(wanted, number.slot, &Number::slot); found != wanted.end()) {
            *number.value = *found->value;
            moved->dynamic[number.slot] = true;
        }
    }
    if (to_text(typical(moved)) != to_text(sized)) {
        refuse("the kernel is for \"{}\", which \"{}\" does not match", to_text(dynamic), to_text(sized));
    }
    validate(moved);
    return moved;
}

std::vector<ShapeField> shape_fields(const Op &op) {
    std::vector<ShapeField> fields;
    for (const Number &number : dynamic_numbers(op)) {
        if (!number.name.empty()) {
            fields.push_back({number, *number.value, number.slot});
        }
    }
    std::ranges::copy(op.extra_fields(), std::back_inserter(fields));
    return fields;
}

std::vector<ShapeRule> shape_rules(const Op &op) {
    std::vector<ShapeRule> rules = op.rules();
    for (const Operand &operand : op.operands()) {
        rules.push_back({at_most(greater(operand.elements, product_of(operand.shape)), max_flat_elements),
                         "TW_TOO_LARGE"});
    }
    return rules;
}

}  // namespace tilewright
