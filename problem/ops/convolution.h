// `conv`, its two gradients, and `conv_transpose`.
#pragma once

#include <optional>

#include "problem/ops/fusion.h"
#include "problem/ops/quantisation.h"
#include "problem/padding.h"

namespace tilewright {

enum class Math { fast, strict, hf32 };
enum class Bias { none, tensor_type, f32 };
enum class Activation { none, relu, relu6, leaky_relu, silu };

inline constexpr auto math_words = std::to_array<Spelling<Math>>({
    {"fast", Math::fast},
    {"strict", Math::strict},
    {"hf32", Math::hf32},
});

// What `math=fast` promises of every element, on unit-normal data, as a multiple of the square root of K.
inline constexpr double fast_math_error = 2e-4;

// One spatial axis of a convolution.
template <typename Number>
struct BasicConvAxis {
    Number input = 1;
    Number kernel = 1;
    Number stride = 1;
    Number dilation = 1;
    BasicPadding<Number> padding = {};
    Number output_padding = 0;

    // The input elements from a window's first tap to its last.
    Number window() const { return (kernel - 1) * dilation + 1; }
    Number padded_input() const { return padding.begin + input + padding.end; }
};
using ConvAxis = BasicConvAxis<int64_t>;

template <typename Number>
Number conv_output_extent(const BasicConvAxis<Number> &axis) {
    return ceil_div(axis.padded_input() - axis.window() + 1, axis.stride);
}

template <typename Number>
Number transposed_output_extent(const BasicConvAxis<Number> &axis) {
    return (axis.input - 1) * axis.stride + axis.window() + axis.output_padding - axis.padding.begin -
           axis.padding.end;
}

struct Convolution : Op {
    enum Kind { forward, grad_input, grad_weight, transpose } kind = forward;
    static constexpr auto names = std::to_array<Spelling<Kind>>({
        {"conv", forward},
        {"conv_grad_input", grad_input},
        {"conv_grad_weight", grad_weight},
        {"conv_transpose", transpose},
    });

    Shape weight;
    // Each of these four has an entry for each spatial axis.
    Shape stride, dilation, output_padding;
    std::vector<Padding> padding;
    int64_t groups = 1;
    Bias bias = Bias::none;
    PadMode mode = PadMode::constant;  // Users know it as `padding_mode`.
    Activation activation = Activation::none;
    float slope = 0;                      // Only `leaky_relu` has a slope.
    std::optional<Layout> output_layout;  // It is empty unless the output has another layout.
    Math math = Math::fast;
    Fusion fusion;
    Quantisation quantisation;  // It keeps its defaults in a floating-point convolution.

    bool is_gradient() const { return is_input_gradient() || is_weight_gradient(); }
    bool is_transposed() const { return kind == grad_input || kind == transpose; }
    bool is_fused() const { return fusion != Fusion{}; }
    bool has_dynamic_window() const;  // Whether a kernel size, stride, padding or dilation is dynamic.
    bool is_quantised() const { return is_byte_integer(dtype); }
    DataType weight_type() const { return is_quantised() ? quantisation.weight_type : dtype; }
    DataType bias_type() const { return bias == Bias::f32 ? DataType::f32 : plain_result_type(); }
    DataType plain_result_type() const { return is_quantised() ? DataType::i32 : dtype; }
    Layout layout_of_output() const { return output_layout.value_or(layout); }
    Layout layout_of_source() const { return is_input_gradient() ? layout_of_output() : layout; }
    Layout layout_of_result() const { return is_input_gradient() ? layout : layout_of_output(); }
    int spatial_rank() const { return static_cast<int>(stride.size()); }

    // This axis of the weight follows from the input's channels, so a shape struct has no field for it.
    size_t linked_weight_axis() const { return kind == transpose ? 0 : 1; }

    // Spatial axes count from the outermost. Those before the first have extent 1, so that
    // `axis(spatial_rank() - 3)` is the depth of a convolution of any rank. Its input is the upsampled one.
    ConvAxis axis(int index) const;
    ConvAxis depth() const { return axis(spatial_rank() - 3); }
    ConvAxis height() const { return axis(spatial_rank() - 2); }
    ConvAxis width() const { return axis(spatial_rank() - 1); }
    void drop_last_axis();

    bool operator==(const Convolution &) const = default;

    std::string_view name() const override { return word_for(kind, names); }
    void visit(Keys &keys) override;
    void check(int64_t most_elements) const override;
    Sizes output_sizes() const override;
    std::vector<Operand> operands() const override;
    DataType result_type() const override { return fusion.output_type.value_or(plain_result_type()); }
    std::vector<ShapeRule> rules() const override;
    void guess(const Guesser &guesser) override;
    void check_dynamic() const override { check_fusion(*this); }
    std::vector<ShapeField> extra_fields() const override;
    std::vector<Operand> weights() const override;
    bool packs_weights() const override { return !is_weight_gradient(); }
    double flops() const override;
    bool is_input_gradient() const final { return kind == grad_input; }
    bool is_weight_gradient() const final { return kind == grad_weight; }
};

}  // namespace tilewright
