// `pad`, and its gradient `pad_grad`.
#pragma once

#include "problem/padding.h"

namespace tilewright {

inline constexpr auto mode_words = std::to_array<Spelling<PadMode>>({
    {"constant", PadMode::constant},
    {"reflect", PadMode::reflect},
    {"replicate", PadMode::replicate},
    {"edge", PadMode::replicate},
    {"circular", PadMode::circular},
    {"wrap", PadMode::circular},
    {"symmetric", PadMode::symmetric},
});

struct Pad : Op {
    enum Kind { forward, gradient } kind = forward;
    static constexpr auto names = std::to_array<Spelling<Kind>>({{"pad", forward}, {"pad_grad", gradient}});

    std::vector<Padding> padding;  // One for each axis.
    PadMode mode = PadMode::constant;
    float value = 0;

    bool is_gradient() const { return kind == gradient; }
    bool operator==(const Pad &) const = default;

    std::string_view name() const override { return word_for(kind, names); }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    std::vector<ShapeRule> rules() const override;
    void guess(const Guesser &guesser) override;
    std::optional<float> result_of_nothing() const override {
        return mode == PadMode::constant ? std::optional(value) : std::nullopt;
    }
    bool is_input_gradient() const override { return is_gradient(); }
};

}  // namespace tilewright
