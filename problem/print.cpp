#include <algorithm>

#include <fmt/ranges.h>

#include "problem/dynamic.h"
#include "problem/steps_text.h"
#include "problem/streaming_text.h"
#include "problem/text.h"
#include "problem/vocabulary.h"

namespace tilewright {
namespace {

template <typename Value>
bool all_equal(const std::vector<Value> &values) {
    return std::ranges::adjacent_find(values, std::ranges::not_equal_to{}) == values.end();
}

template <typename Value>
std::string one_or_each(const std::vector<Value> &values) {
    return all_equal(values) ? fmt::to_string(values.front()) : fmt::to_string(fmt::join(values, ","));
}

}  // namespace

std::vector<std::string> words_of(const Problem &problem, Slot::Key key) {
    std::vector<std::string> words;
    for (const Slot slot : slots_of(problem)) {
        if (slot.key == key) {
            const std::string number = fmt::to_string(number_at(problem, slot));
            words.push_back(!problem.dynamic.contains(slot) ? number
                            : problem.dynamic.at(slot)      ? '?' + number
                                                            : "?");
        }
    }
    return words;
}

std::string shape_text(const Shape &shape) {
    return fmt::to_string(fmt::join(shape, "x"));
}

std::string per_axis_text(const std::vector<int64_t> &values) {
    return one_or_each(values);
}

std::string padding_text(const Problem &problem) {
    const std::vector<std::string> ends = words_of(problem, Slot::padding);
    std::vector<std::string> entries;
    for (size_t i = 0; i < ends.size(); i += 2) {
        if (problem.is_pad() && entries == std::vector<std::string>{"0"}) {
            entries.clear();
        }
        entries.push_back(ends[i] == ends[i + 1] ? ends[i] : ends[i] + ':' + ends[i + 1]);
    }
    return problem.is_pad() ? fmt::to_string(fmt::join(entries, ",")) : one_or_each(entries);
}

std::string to_text(const Problem &problem) {
    std::string text(word_for(problem.op, op_words));
    const auto add = [&](std::string_view key, std::string_view value, std::string_view unstated = "") {
        if (value != unstated) {
            text += fmt::format(" {}={}", key, value);
        }
    };
    add("input", fmt::to_string(fmt::join(words_of(problem, Slot::input), "x")));
    if (problem.is_streaming()) {
        for (const auto &[key, value] : streaming_settings(problem)) {
            add(key, value);
        }
    } else if (problem.is_pad()) {
        add("padding", padding_text(problem), "0");
        add("mode", word_for(problem.mode, mode_words), "constant");
        add("value", fmt::to_string(problem.value), "0");
    } else {
        add("weight", fmt::to_string(fmt::join(words_of(problem, Slot::weight), "x")));
        add("stride", one_or_each(words_of(problem, Slot::stride)), "1");
        add("padding", padding_text(problem), "0");
        add("output_padding", one_or_each(words_of(problem, Slot::output_padding)), "0");
        add("dilation", one_or_each(words_of(problem, Slot::dilation)), "1");
        add("groups", words_of(problem, Slot::groups).front(), "1");
        add("bias", word_for(problem.bias, bias_words), "false");
        add("padding_mode", word_for(problem.mode, padding_mode_words), "zeros");
        const std::string slope =
            problem.activation == Activation::leaky_relu ? fmt::format(":{}", problem.slope) : "";
        add("activation", std::string(word_for(problem.activation, activation_words)) + slope, "none");
        const Fusion &fusion = problem.fusion();
        add("input_steps", chain_text(fusion.input_chain, problem.dtype));
        add("upsample", fusion.upsampling.empty() ? "" : one_or_each(fusion.upsampling));
        add("steps", chain_text(fusion.chain, problem.dtype));
        if (fusion.moments) {
            add("moments", fmt::to_string(fusion.moments->groups));
            add("epsilon", fmt::to_string(fusion.moments->epsilon), "0");
        }
        add("output_dtype", word_for(problem.result_type(), dtype_words),
            word_for(problem.dtype, dtype_words));
        add("input_within", fmt::to_string(fusion.input_within), "0");
        add("output_within", fmt::to_string(fusion.output_within), "0");
    }
    add("dtype", word_for(problem.dtype, dtype_words), "f32");
    add("layout", word_for(problem.layout, layout_words), "channels_first");
    add("output_layout", word_for(problem.layout_of_output(), layout_words),
        word_for(problem.layout, layout_words));
    add("math", word_for(problem.math, math_words), "fast");
    return text;
}

}  // namespace tilewright
