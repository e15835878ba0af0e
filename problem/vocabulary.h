// How each enumeration is spelled. A value's first spelling is the one that we print.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "problem/op.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {

template <typename Value>
struct Spelling {
    std::string_view word;
    Value value;
};

inline constexpr auto dtype_words = std::to_array<Spelling<DataType>>({
    {"f32", DataType::f32},       {"fp32", DataType::f32},     {"float32", DataType::f32},
    {"float", DataType::f32},     {"f16", DataType::f16},      {"fp16", DataType::f16},
    {"float16", DataType::f16},   {"half", DataType::f16},     {"bf16", DataType::bf16},
    {"bfloat16", DataType::bf16}, {"bool", DataType::boolean}, {"u8", DataType::u8},
    {"uint8", DataType::u8},      {"i8", DataType::i8},        {"int8", DataType::i8},
    {"i32", DataType::i32},       {"int32", DataType::i32},    {"i64", DataType::i64},
    {"int64", DataType::i64},
});

inline constexpr auto layout_words = std::to_array<Spelling<Layout>>({
    {"channels_first", Layout::channels_first},
    {"channels_last", Layout::channels_last},
    {"channels_last_3d", Layout::channels_last},
    {"ascend", Layout::ascend},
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
