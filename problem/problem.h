// What to compute. Names and meanings are PyTorch's; shapes are logical and channels-first in every layout.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "problem/streaming.h"

namespace tilewright {

using Shape = std::vector<int64_t>;

enum class Op {
    conv,
    conv_grad_input,
    conv_grad_weight,
    conv_transpose,
    pad,
    pad_grad,
    elementwise,
    reduce,
    max_pool,
    avg_pool
};
enum class Layout { channels_first, channels_last, ascend };
enum class Math { fast, strict, hf32 };
enum class Bias { none, tensor_type, f32 };
enum class Activation { none, relu, relu6, leaky_relu, silu };
enum class PadMode { constant, reflect, replicate, circular, symmetric };

// What `math=fast` promises of every element, on unit-normal data, as a multiple of the square root of K.
inline constexpr double fast_math_error = 2e-4;

// Elements added to the two ends of one axis. A negative count crops.
template <typename Number>
struct BasicPadding {
    Number begin = 0;
    Number end = 0;

    bool operator==(const BasicPadding &) const = default;
};
using Padding = BasicPadding<int64_t>;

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

// A slot names one of a problem's numbers. Slots sort in the order of the problem's text.
struct Slot {
    enum Key {
        input,
        weight,
        stride,
        padding,
        output_padding,
        dilation,
        groups,
        input_strides,
        map,
        operand_strides,
        output_strides
    } key = input;
    int index = 0;  // It counts axes, except that `padding` has two for each axis, its begin and its end.

    auto operator<=>(const Slot &) const = default;
};

// The statistics of a convolution's output that a group norm or an instance norm after it needs.
struct Moments {
    int64_t groups = 1;
    float epsilon = 0;

    bool operator==(const Moments &) const = default;
};

// The work that a convolution does beside its own, while the values are in registers or in the cache.
struct Fusion {
    // As the input is read, each element goes through the chain, and is then repeated this often along each
    // spatial axis. The list is empty if all its factors would be 1. Padding comes after both.
    Chain input_chain;
    std::vector<int64_t> upsampling;

    Chain chain;  // It is applied to each result, after the bias and the activation.
    std::optional<Moments> moments;
    std::optional<DataType> output_type;  // It is empty if the output has the problem's own type.

    // If one of these is not zero, the tensor is a run of the channels of a dense one that has this many.
    int64_t input_within = 0, output_within = 0;

    bool changes_input() const { return !input_chain.empty() || !upsampling.empty(); }
    int64_t upsampling_along(size_t axis) const { return upsampling.empty() ? 1 : upsampling[axis]; }
    bool operator==(const Fusion &) const = default;
};

struct Problem {
    Op op = Op::conv;
    Shape input;   // For a gradient, this is the input of the forward op.
    Shape weight;  // This and the next three are empty for pad ops.
    std::vector<int64_t> stride;
    std::vector<int64_t> dilation;
    std::vector<int64_t> output_padding;
    // A convolution has one for each spatial axis, and a pad op for every axis.
    std::vector<Padding> padding;
    int64_t groups = 1;
    Bias bias = Bias::none;
    PadMode mode = PadMode::constant;  // This is a pad op's `mode`, or a convolution's `padding_mode`.
    float value = 0;
    Activation activation = Activation::none;
    float slope = 0;  // Only `leaky_relu` has a slope.
    DataType dtype = DataType::f32;
    Layout layout = Layout::channels_first;
    std::optional<Layout> output_layout;  // It is empty unless a convolution's output has another layout.
    Math math = Math::fast;

    // A streaming op has only `input`, `dtype` and `layout` of the fields above, and keeps its own here.
    std::variant<Fusion, Elementwise, Reduce, Pool> details;

    // The numbers that are left to run time. Their fields above hold typical values. The flag is true if the
    // user gave that value, as in `?56`, and false if we guessed it.
    std::map<Slot, bool> dynamic;

    bool operator==(const Problem &) const = default;

    bool is_dynamic() const { return !dynamic.empty(); }
    bool is_convolution() const { return op <= Op::conv_transpose; }
    bool is_streaming() const { return op >= Op::elementwise; }
    bool is_fused() const { return is_convolution() && fusion() != Fusion{}; }
    bool is_pad() const { return op == Op::pad || op == Op::pad_grad; }
    bool is_input_gradient() const { return op == Op::conv_grad_input || op == Op::pad_grad; }
    bool is_weight_gradient() const { return op == Op::conv_grad_weight; }
    bool is_gradient() const { return is_input_gradient() || is_weight_gradient(); }
    bool is_transposed() const { return op == Op::conv_grad_input || op == Op::conv_transpose; }
    bool packs_weights() const { return is_convolution() && !is_weight_gradient(); }
    DataType bias_type() const { return bias == Bias::f32 ? DataType::f32 : dtype; }
    DataType result_type() const {
        return is_streaming() ? placement().output_type : fusion().output_type.value_or(dtype);
    }
    Layout layout_of_output() const { return output_layout.value_or(layout); }
    Layout layout_of_source() const { return is_input_gradient() ? layout_of_output() : layout; }
    Layout layout_of_result() const { return is_input_gradient() ? layout : layout_of_output(); }
    int spatial_rank() const { return static_cast<int>(stride.size()); }

    const Fusion &fusion() const { return std::get<Fusion>(details); }
    Fusion &fusion() { return std::get<Fusion>(details); }
    // The operands of all its steps, in the order of the call.
    std::vector<StepOperand> step_operands() const {
        if (is_streaming()) {
            return op == Op::elementwise ? std::get<Elementwise>(details).chain.operands
                                         : std::vector<StepOperand>{};
        }
        std::vector<StepOperand> operands = fusion().input_chain.operands;
        operands.insert(operands.end(), fusion().chain.operands.begin(), fusion().chain.operands.end());
        return operands;
    }
    const Placement &placement() const { return const_cast<Problem *>(this)->placement(); }
    Placement &placement() {
        return op == Op::elementwise ? std::get<Elementwise>(details)
               : op == Op::reduce    ? std::get<Reduce>(details)
                                     : static_cast<Placement &>(std::get<Pool>(details));
    }

    // Spatial axes count from the outermost. Those before the first have extent 1, so that
    // `axis(spatial_rank() - 3)` is the depth of a convolution of any rank. Its input is the upsampled one.
    ConvAxis axis(int index) const {
        if (index < 0) {
            return {};
        }
        return {input[index + 2] * fusion().upsampling_along(index),
                weight[index + 2],
                stride[index],
                dilation[index],
                padding[index],
                output_padding[index]};
    }
    ConvAxis depth() const { return axis(spatial_rank() - 3); }
    ConvAxis height() const { return axis(spatial_rank() - 2); }
    ConvAxis width() const { return axis(spatial_rank() - 1); }
};

}  // namespace tilewright
