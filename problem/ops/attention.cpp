#include "problem/ops/attention.h"

#include <cmath>

#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/ops/streaming.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto zero_rows_words = std::to_array<Spelling<Attention::ZeroRows>>(
    {{"none", Attention::none}, {"masked", Attention::masked}, {"nan", Attention::nan}});

void visit_matrices(std::string_view name, Shape &extents, int argument, const Shape &input, Keys &keys) {
    keys.shape(name, extents, "1x8x512x64", argument);
    check_rank(name, extents, input.size(), input.size(), "it needs as many as the input");
    for (size_t axis = 0; axis < extents.size(); ++axis) {
        keys.allow_dynamic(extents[axis], {.name = fmt::format("{}_{}", name, axis)});
    }
}

}  // namespace

void Attention::visit(Keys &keys) {
    check_rank("input", input, 2, most_streaming_axes,
               "it is batch axes x queries x channels, with at most 8");
    visit_matrices("key", key, key_operand, input, keys);
    visit_matrices("value", value, value_operand, input, keys);
    keys.key({"scale", "", [&](std::string_view text) { scale = parse_real(text); },
              [&] { return scale ? fmt::to_string(*scale) : ""; }});
    visit_steps(chain, *this, keys);
    keys.flag("causal", is_causal);
    keys.key({"past", "0", [&](std::string_view text) { past = keys.read_number(text); },
              [&] { return keys.number_text(past); }});
    keys.allow_dynamic(past, {.name = "past", .least = 0});
    keys.word("zero_rows", zero_rows, zero_rows_words, none);
    visit_strides("input_strides", input_strides, input, keys);
    visit_strides("key_strides", key_strides, input, keys);
    visit_strides("value_strides", value_strides, input, keys);
    visit_strides("output_strides", output_strides, input, keys);
}

void Attention::check(int64_t /*most_elements*/) const {
    check_floating(*this);
    require(*this, layout == Layout::channels_first, "layout", "give this op's tensors strides instead");
    require(*this, std::isfinite(scale.value_or(1)), "scale", "must be finite");
    require(*this, is_causal || past == 0, "past", "needs causal=true");
    check_own_rules(*this);
    check_operands_are_flat(*this);
    require(*this, has_distinct_elements(operands().back()), "output_strides", "the output's axes overlap");
}

std::vector<Op::Rule> Attention::own_rules() const {
    const SizeOf size(*this);
    const size_t rows = input.size() - 2;
    std::vector<Rule> all = {
        {equal(size(key.back()), size(input.back())), "key", "the last extent must be the input's"},
        {equal(size(value[rows]), size(key[rows])), "value", "it needs a row for each key"}};
    for (size_t axis = 0; axis < rows; ++axis) {
        constexpr std::string_view words = "each extent before the last two must divide the input's";
        all.push_back({equal(size(input[axis]) % size(key[axis]), 0), "key", words});
        all.push_back({equal(size(input[axis]) % size(value[axis]), 0), "value", words});
    }
    return all;
}

// A bare extent takes that of another tensor along its axis, if one is given.
void Attention::guess(const Guesser &guesser) {
    const size_t rows = input.size() - 2;
    const auto agree = [&](std::initializer_list<int64_t *> extents, int64_t usual) {
        const auto *given =
            std::ranges::find_if(extents, [&](int64_t *one) { return !guesser.is_bare(*one); });
        const int64_t extent = given == extents.end() ? usual : Guesser::positive(**given);
        for (int64_t *one : extents) {
            guesser.guess(*one, extent);
        }
    };
    for (size_t axis = 0; axis < rows; ++axis) {
        agree({&input[axis], &key[axis], &value[axis]}, 1);
    }
    agree({&key[rows], &value[rows], &input[rows]}, 251);
    agree({&input.back(), &key.back(), &value.back()}, 61);
    guesser.guess(past, 0);
}

Sizes Attention::score_sizes() const {
    const SizeOf size(*this);
    Sizes scores = size(input);
    scores.back() = size(key[key.size() - 2]);
    return scores;
}

Sizes Attention::output_sizes() const {
    const SizeOf size(*this);
    Sizes output = size(input);
    output.back() = size(value.back());
    return output;
}

std::vector<Operand> Attention::operands() const {
    const SizeOf size(*this);
    const auto tensor = [&](const char *name, Role role, const Sizes &shape, const Shape &strides) {
        return strides.empty() ? dense_operand(name, role, dtype, shape)
                               : strided_operand(name, role, dtype, shape, size(strides));
    };
    std::vector<Operand> all = {tensor("input", Role::source, size(input), input_strides),
                                tensor("key", Role::other, size(key), key_strides),
                                tensor("value", Role::other, size(value), value_strides)};
    add_step_operands(all, "operand", chain, score_sizes(), Layout::channels_first, size);
    all.push_back(tensor("output", Role::result, output_sizes(), output_strides));
    return all;
}

// The keys that a causal query does not see are not counted.
double Attention::flops() const {
    const size_t rows = input.size() - 2;
    const auto queries = static_cast<double>(input[rows]);
    const auto keys = static_cast<double>(key[rows]);
    const double hidden_from_first = is_causal ? std::max(keys - 1 - static_cast<double>(past), 0.0) : 0;
    const double hiding = std::min(queries, hidden_from_first);
    const double scores = queries * keys - hiding * (hidden_from_first - (hiding - 1) / 2);
    return 2 * scores * static_cast<double>(input.back() + value.back()) *
           static_cast<double>(saturating_product(std::span(input).first(rows)));
}

}  // namespace tilewright
