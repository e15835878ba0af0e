#include <algorithm>

#include <fmt/ranges.h>

#include "problem/text.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

template <typename Value>
bool all_equal(const std::vector<Value> &values) {
    return std::ranges::adjacent_find(values, std::ranges::not_equal_to{}) == values.end();
}

}  // namespace

std::string shape_text(const Shape &shape) {
    return fmt::to_string(fmt::join(shape, "x"));
}

std::string per_axis_text(const std::vector<int64_t> &values) {
    return all_equal(values) ? fmt::to_string(values.front()) : fmt::to_string(fmt::join(values, ","));
}

std::string padding_text(const Problem &problem) {
    std::span<const Padding> shown = problem.padding;
    if (problem.is_pad()) {
        while (shown.size() > 1 && shown.front() == Padding{}) {
            shown = shown.subspan(1);
        }
    } else if (all_equal(problem.padding)) {
        shown = shown.first(1);
    }
    std::vector<std::string> entries;
    for (const auto &[begin, end] : shown) {
        entries.push_back(begin == end ? fmt::to_string(begin) : fmt::format("{}:{}", begin, end));
    }
    return fmt::to_string(fmt::join(entries, ","));
}

std::string to_text(const Problem &problem) {
    std::string text(word_for(problem.op, op_words));
    const auto add = [&](std::string_view key, std::string_view value, std::string_view unstated = "") {
        if (value != unstated) {
            text += fmt::format(" {}={}", key, value);
        }
    };
    add("input", shape_text(problem.input));
    if (problem.is_pad()) {
        add("padding", padding_text(problem), "0");
        add("mode", word_for(problem.mode, mode_words), "constant");
        add("value", fmt::to_string(problem.value), "0");
    } else {
        add("weight", shape_text(problem.weight));
        add("stride", per_axis_text(problem.stride), "1");
        add("padding", padding_text(problem), "0");
        add("output_padding", per_axis_text(problem.output_padding), "0");
        add("dilation", per_axis_text(problem.dilation), "1");
        add("groups", fmt::to_string(problem.groups), "1");
        add("bias", word_for(problem.bias, bias_words), "false");
        add("padding_mode", word_for(problem.mode, padding_mode_words), "zeros");
        const std::string slope =
            problem.activation == Activation::leaky_relu ? fmt::format(":{}", problem.slope) : "";
        add("activation", std::string(word_for(problem.activation, activation_words)) + slope, "none");
    }
    add("dtype", word_for(problem.dtype, dtype_words), "f32");
    add("layout", word_for(problem.layout, layout_words), "channels_first");
    add("math", word_for(problem.math, math_words), "fast");
    return text;
}

}  // namespace tilewright
