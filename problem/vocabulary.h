// How each enumeration is spelled. A value's first spelling is the one that we print.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "problem/problem.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

template <typename Value>
struct Spelling {
    std::string_view word;
    Value value;
};

inline constexpr auto op_words = std::to_array<Spelling<Op>>({
    {"conv", Op::conv},
    {"conv_grad_input", Op::conv_grad_input},
    {"conv_grad_weight", Op::conv_grad_weight},
    {"conv_transpose", Op::conv_transpose},
    {"pad", Op::pad},
    {"pad_grad", Op::pad_grad},
    {"elementwise", Op::elementwise},
    {"reduce", Op::reduce},
    {"max_pool", Op::max_pool},
    {"avg_pool", Op::avg_pool},
});

inline constexpr auto dtype_words = std::to_array<Spelling<DataType>>({
    {"f32", DataType::f32},
    {"fp32", DataType::f32},
    {"float32", DataType::f32},
    {"float", DataType::f32},
    {"f16", DataType::f16},
    {"fp16", DataType::f16},
    {"float16", DataType::f16},
    {"half", DataType::f16},
    {"bf16", DataType::bf16},
    {"bfloat16", DataType::bf16},
    {"bool", DataType::boolean},
    {"u8", DataType::u8},
    {"uint8", DataType::u8},
    {"i32", DataType::i32},
    {"int32", DataType::i32},
    {"i64", DataType::i64},
    {"int64", DataType::i64},
});

inline constexpr auto layout_words = std::to_array<Spelling<Layout>>({
    {"channels_first", Layout::channels_first},
    {"channels_last", Layout::channels_last},
    {"channels_last_3d", Layout::channels_last},
    {"ascend", Layout::ascend},
});

inline constexpr auto math_words = std::to_array<Spelling<Math>>({
    {"fast", Math::fast},
    {"strict", Math::strict},
    {"hf32", Math::hf32},
});

inline constexpr auto bias_words = std::to_array<Spelling<Bias>>({
    {"false", Bias::none},
    {"none", Bias::none},
    {"no", Bias::none},
    {"0", Bias::none},
    {"true", Bias::tensor_type},
    {"yes", Bias::tensor_type},
    {"1", Bias::tensor_type},
    {"f32", Bias::f32},
    {"fp32", Bias::f32},
    {"float32", Bias::f32},
});

inline constexpr auto activation_words = std::to_array<Spelling<Activation>>({
    {"none", Activation::none},
    {"relu", Activation::relu},
    {"relu6", Activation::relu6},
    {"leaky_relu", Activation::leaky_relu},
    {"silu", Activation::silu},
});

inline constexpr auto mode_words = std::to_array<Spelling<PadMode>>({
    {"constant", PadMode::constant},
    {"reflect", PadMode::reflect},
    {"replicate", PadMode::replicate},
    {"edge", PadMode::replicate},
    {"circular", PadMode::circular},
    {"wrap", PadMode::circular},
    {"symmetric", PadMode::symmetric},
});

inline constexpr auto padding_mode_words = std::to_array<Spelling<PadMode>>({
    {"zeros", PadMode::constant},
    {"reflect", PadMode::reflect},
    {"replicate", PadMode::replicate},
    {"edge", PadMode::replicate},
    {"circular", PadMode::circular},
    {"wrap", PadMode::circular},
});

template <typename Value, size_t Count>
std::string_view word_for(Value value, const std::array<Spelling<Value>, Count> &words) {
    return std::ranges::find(words, value, &Spelling<Value>::value)->word;
}

// Refuses an unknown word. `what` says what kind of word was expected.
template <typename Value, size_t Count>
Value value_for(std::string_view word, const std::array<Spelling<Value>, Count> &words,
                std::string_view what) {
    const std::string lower = lowercase(word);
    std::vector<std::string_view> choices;
    for (const Spelling<Value> &spelling : words) {
        if (spelling.word == lower) {
            return spelling.value;
        }
        if (spelling.word == word_for(spelling.value, words)) {
            choices.push_back(spelling.word);
        }
    }
    refuse("unknown {} '{}'; {}", what, excerpt(word), suggestion(lower, choices));
}

}  // namespace tilewright
