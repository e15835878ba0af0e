#include "problem/ops/convolution.h"

#include <cmath>

#include "problem/dimensions.h"
#include "problem/layout.h"
#include "problem/operands.h"
#include "problem/shapes.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto bias_words = std::to_array<Spelling<Bias>>({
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

constexpr auto activation_words = std::to_array<Spelling<Activation>>({
    {"none", Activation::none},
    {"relu", Activation::relu},
    {"relu6", Activation::relu6},
    {"leaky_relu", Activation::leaky_relu},
    {"silu", Activation::silu},
});

constexpr auto padding_mode_words = std::to_array<Spelling<PadMode>>({
    {"zeros", PadMode::constant},
    {"reflect", PadMode::reflect},
    {"replicate", PadMode::replicate},
    {"edge", PadMode::replicate},
    {"circular", PadMode::circular},
    {"wrap", PadMode::circular},
});

void visit_weight(Convolution &conv, Keys &keys) {
    keys.shape("weight", conv.weight, "64x3x7x7", conv.packs_weights() ? 1 : -1);
    check_rank("weight", conv.weight, conv.input.size(), conv.input.size(), "it needs as many as the input");
    for (size_t axis = 0; axis < conv.weight.size(); ++axis) {
        const std::string name = axis == conv.linked_weight_axis() ? ""
                                 : axis > 1  ? "kernel_" + axis_name(conv.input.size(), axis)
                                 : axis == 0 ? "out_channels"
                                             : "out_channels_per_group";
        keys.allow_dynamic(conv.weight[axis], {.name = name, .shapes_weights = conv.packs_weights()});
    }
}

// The least value of each is also its default.
void visit_per_axis(Convolution &conv, std::string_view name, Shape &values, RunTimeField field, Keys &keys) {
    const size_t rank = conv.input.size();
    keys.key({name, std::to_string(field.least),
              [&](std::string_view text) { values = per_axis(keys.read_numbers(text), rank - 2); },
              [&] { return per_axis_text(keys.number_texts(values)); }});
    for (size_t i = 0; i < values.size(); ++i) {
        field.name = fmt::format("{}_{}", name, axis_name(rank, i + 2));
        keys.allow_dynamic(values[i], field);
    }
}

// PyTorch's rule: the odd element goes at the end.
void pad_to_same_size(Convolution &conv) {
    if (conv.kind == Convolution::transpose) {
        refuse("conv_transpose needs explicit padding");
    }
    for (int i = 0; i < conv.spatial_rank(); ++i) {
        const ConvAxis axis = conv.axis(i);
        if (is_mark(std::max({axis.kernel, axis.stride, axis.dilation}))) {
            refuse("needs a known kernel size, stride and dilation; leave the padding to run time too");
        }
        if (axis.stride > 1) {
            refuse("needs a stride of 1, not {}; give begin:end for each axis", axis.stride);
        }
        const int64_t reach =
            saturating_product({std::max<int64_t>(axis.kernel - 1, 0), std::abs(axis.dilation)});
        const int64_t total = std::min(reach, largest_number);
        conv.padding[i] = {total / 2, total - total / 2};
    }
}

void visit_window(Convolution &conv, Keys &keys) {
    const size_t axes = conv.input.size() - 2;
    const RunTimeField in_weights = {.name = "", .shapes_weights = conv.packs_weights()};
    visit_per_axis(conv, "stride", conv.stride, in_weights, keys);

    bool is_same = false;
    const auto read_padding = [&](std::string_view text) {
        is_same = text == "same";
        conv.padding = per_axis(read_paddings(is_same || text == "valid" ? "0" : text,
                                              [&](std::string_view word) { return keys.read_number(word); }),
                                axes);
        conv.output_padding.resize(axes);
    };
    keys.key(
        {"padding", "0", read_padding, [&] { return per_axis_text(padding_texts(conv.padding, keys)); }});
    // A transposed op's padding decides which taps each phase has.
    allow_dynamic_padding(conv, conv.padding,
                          {.name = "", .least = 0, .shapes_weights = conv.is_transposed()}, keys);

    if (conv.kind == Convolution::transpose) {
        visit_per_axis(conv, "output_padding", conv.output_padding, {.name = "", .least = 0}, keys);
    }
    visit_per_axis(conv, "dilation", conv.dilation, in_weights, keys);
    if (is_same) {
        refusing_at("padding=same", [&] { pad_to_same_size(conv); });
    }
}

void read_bias(std::string_view word, Convolution &conv) {
    const Bias bias = value_for(word, bias_words, "value");
    conv.bias = conv.is_input_gradient()      ? Bias::none
                : conv.dtype == DataType::f32 ? std::min(bias, Bias::tensor_type)
                                              : bias;
}

void read_activation(std::string_view text, Convolution &conv) {
    const std::vector<std::string_view> parts = split(text, ":");
    conv.activation = value_for(trimmed(parts.front()), activation_words, "value");
    if (conv.activation != Activation::none && conv.is_gradient()) {
        refuse("a gradient takes no activation");
    }
    if (parts.size() != (conv.activation == Activation::leaky_relu ? 2 : 1)) {
        refuse("leaky_relu, and only it, takes a slope, as in leaky_relu:0.01");
    }
    conv.slope = parts.size() == 2 ? parse_real(trimmed(parts.back())) : 0;
    if (!std::isfinite(conv.slope)) {
        refuse("the slope must be finite");
    }
}

std::string activation_text(const Convolution &conv) {
    const std::string word(word_for(conv.activation, activation_words));
    return conv.activation == Activation::leaky_relu ? fmt::format("{}:{}", word, conv.slope) : word;
}

void check_channels(const Convolution &conv) {
    const int64_t channels = conv.input[1];
    if (channels % conv.groups != 0) {
        refuse("groups={}: does not divide the input's {} channels", conv.groups, channels);
    }
    const bool transposed = conv.kind == Convolution::transpose;
    const int64_t expected = transposed ? channels : channels / conv.groups;
    if (conv.weight[conv.linked_weight_axis()] != expected) {
        refuse("weight={}: its {} axis must be {}, the input's channels{}", shape_text(conv.weight),
               transposed ? "first" : "second", expected, expected == channels ? "" : " per group");
    }
    if (conv.weight[0] % conv.groups != 0) {
        refuse("groups={}: does not divide the weight's {} output channels", conv.groups, conv.weight[0]);
    }
}

void check_axis(const Convolution &conv, const ConvAxis &axis) {
    if (conv.kind != Convolution::transpose) {
        check_padding_fits(conv, axis.padding, conv.mode, axis.input);
        if (axis.window() > axis.padded_input()) {
            refuse("weight={}: the kernel spans {}{}, which is larger than the padded input of {}",
                   shape_text(conv.weight), axis.window(), axis.dilation > 1 ? " with its dilation" : "",
                   axis.padded_input());
        }
        return;
    }
    require(conv, conv.mode == PadMode::constant, "padding_mode", "conv_transpose pads with zeros only");
    require(conv, axis.output_padding < std::max(axis.stride, axis.dilation), "output_padding",
            "must be smaller than the stride or the dilation");
    const int64_t extent = transposed_output_extent(axis);
    require(conv, extent > 0, "padding", fmt::format("leaves an output extent of {}", extent));
    if (axis.padding.begin + extent + axis.padding.end > max_axis_extent) {
        refuse("{} {}: too large; a padded axis holds at most {} elements", key_text(conv, "stride"),
               key_text(conv, "dilation"), max_axis_extent);
    }
}

void guess_channels(Convolution &conv, const Guesser &guesser) {
    constexpr int64_t ample = 256;
    int64_t &channels = conv.input[1];
    int64_t &rows = conv.weight[0];
    int64_t &columns = conv.weight[1];
    const auto is_given = [&](const int64_t &number) { return !guesser.is_bare(number); };
    const auto size = Guesser::positive;
    const bool transposed = conv.kind == Convolution::transpose;
    const bool is_depthwise = is_given(columns) && size(columns) == 1;
    guesser.guess(conv.groups, !transposed && is_given(channels) && is_given(columns)
                                   ? size(channels) / size(columns)
                               : !is_depthwise      ? 1
                               : is_given(rows)     ? size(rows)
                               : is_given(channels) ? size(channels)
                                                    : ample);
    const int64_t groups = size(conv.groups);
    int64_t &linked = transposed ? rows : columns;
    guesser.guess(channels,
                  is_given(linked) ? size(linked) * (transposed ? 1 : groups) : round_up(ample, groups));
    guesser.guess(linked, size(channels) / (transposed ? 1 : groups));
    guesser.guess(transposed ? columns : rows, transposed                   ? ceil_div(ample, groups)
                                               : is_depthwise && groups > 1 ? groups
                                                                            : round_up(ample, groups));
}

bool is_of_window(const Slot &slot) {
    return slot.key == "weight" ? slot.index > 1 : slot.key != "input" && slot.key != "groups";
}

Operand weight_operand(const Convolution &conv, const Dimensions &sizes, std::string name, Role role) {
    return laid_out_operand(std::move(name), role, conv.weight_type(), sizes.weight,
                            conv.layout == Layout::ascend ? Layout::ascend : Layout::channels_first,
                            weight_layout(sizes.weight, sizes.groups, conv.layout, conv.dtype));
}

Operand bias_operand(const Convolution &conv, const Dimensions &sizes, std::string name, Role role) {
    const Size channels = sizes.result[1];
    return {std::move(name), role, conv.bias_type(),
            {channels},      {1},  conv.bias == Bias::none ? Size(0) : channels};
}

}  // namespace

// The padding of a forward convolution only shifts where it reads, so a kernel that serves every band of a
// tensor loses nothing by leaving that of one axis open.
bool Convolution::has_dynamic_window() const {
    std::set<int> padded_axes;
    for (const auto &[slot, is_given] : dynamic) {
        if (slot.key == "padding" && kind == forward) {
            padded_axes.insert(slot.index / 2);
        } else if (is_of_window(slot)) {
            return true;
        }
    }
    return padded_axes.size() > 1;
}

ConvAxis Convolution::axis(int index) const {
    if (index < 0) {
        return {};
    }
    return {input[index + 2] * fusion.upsampling_along(index),
            weight[index + 2],
            stride[index],
            dilation[index],
            padding[index],
            output_padding[index]};
}

void Convolution::drop_last_axis() {
    for (Shape *numbers : {&input, &weight, &stride, &dilation, &output_padding}) {
        numbers->pop_back();
    }
    padding.pop_back();
}

void Convolution::visit(Keys &keys) {
    check_rank("input", input, 3, 5, "a convolution's input has 3 to 5 axes, NxCx[Dx][Hx]W");
    visit_weight(*this, keys);
    if (is_quantised() && !is_gradient()) {
        visit_quantisation(*this, keys);
    }
    visit_window(*this, keys);
    keys.key({"groups", "1", [&](std::string_view text) { groups = keys.read_number(text); },
              [&] { return keys.number_text(groups); }});
    keys.allow_dynamic(groups, {.name = "groups", .shapes_weights = packs_weights()});
    keys.key({"bias", "false", [&](std::string_view word) { read_bias(word, *this); },
              [&] { return std::string(word_for(bias, bias_words)); }});
    keys.word("padding_mode", mode, padding_mode_words, PadMode::constant);
    keys.key({"activation", "none", [&](std::string_view text) { read_activation(text, *this); },
              [&] { return activation_text(*this); }});
    if (!is_gradient()) {
        visit_fusion(*this, keys);
    }
    const auto read_layout = [&](std::string_view word) {
        const Layout stored = value_for(word, layout_words, "value");
        output_layout = stored == layout ? std::nullopt : std::optional(stored);
    };
    keys.key({"output_layout", std::string(word_for(layout, layout_words)), read_layout,
              [&] { return std::string(word_for(layout_of_output(), layout_words)); }});
    keys.word("math", math, math_words, Math::fast);
}

void Convolution::check(int64_t most_elements) const {
    if (is_gradient()) {
        check_floating(*this);
    } else if (is_quantised()) {
        check_quantisation(*this);
    } else {
        require(*this, is_floating(dtype), "dtype", fmt::format("{} takes f32, f16, bf16, u8 or i8", name()));
    }
    if (output_layout && (layout == Layout::ascend || output_layout == Layout::ascend)) {
        refuse("output_layout: changes between channels_first and channels_last only");
    }
    if (math == Math::hf32 && dtype != DataType::f32) {
        refuse("math=hf32: needs dtype=f32, not {}", word_for(dtype, dtype_words));
    }
    check_size("input", input, tensor_layout(sizes_of(input), layout, dtype).elements, most_elements);
    for (size_t i = 0; i < fusion.upsampling.size(); ++i) {
        const int64_t factor = fusion.upsampling[i];
        check_range(*this, "upsample", std::array{factor, saturating_multiply(factor, input[i + 2])}, 1);
    }
    check_channels(*this);
    for (int i = 0; i < spatial_rank(); ++i) {
        check_axis(*this, axis(i));
    }
    check_size("weight", weight, weight_layout(*this).elements,
               most_elements == most_planned_elements ? most_elements : max_flat_elements);
    const Shape output = output_shape(*this);
    check_size("output", output, tensor_layout(sizes_of(output), layout_of_output(), dtype).elements,
               most_elements);
    check_fusion(*this);
    for (const Operand &operand :
         is_fused() && most_elements != most_planned_elements ? operands() : std::vector<Operand>{}) {
        if (operand.elements > max_flat_elements) {
            refuse("{} is too large; a fused convolution's tensors span at most {} elements", operand.name,
                   max_flat_elements);
        }
    }
}

Sizes Convolution::output_sizes() const {
    return Dimensions(*this).output;
}

std::vector<Operand> Convolution::operands() const {
    const Dimensions sizes(*this);
    const Operand source = laid_out_operand(is_input_gradient() ? "grad_output" : "input", Role::source,
                                            dtype, sizes.source, layout_of_source(), source_layout(*this));
    Operand result = laid_out_operand(is_input_gradient() ? "grad_input" : "output", Role::result,
                                      result_type(), sizes.result, layout_of_result(), result_layout(*this));
    if (is_weight_gradient()) {
        result.name = "grad_output";
        result.role = Role::second_source;
        return {source, result, weight_operand(*this, sizes, "grad_weight", Role::result),
                bias_operand(*this, sizes, "grad_bias", Role::second_result)};
    }
    std::vector<Operand> all = {source, {"packed", Role::packed, DataType::f32, {}, {}}};
    if (!quantisation.input_zero_point) {
        all.push_back(dense_operand("input_zero_point", Role::other, dtype, {1}));
    }
    if (fusion.operand_count() > 0) {
        const SizeOf size(*this);
        add_step_operands(all, "input_operand", fusion.input_chain, sizes.source, layout_of_output(), size);
        add_step_operands(all, "operand", fusion.chain, sizes.result, layout_of_output(), size);
    }
    all.push_back(result);
    if (fusion.moments) {
        all.push_back(dense_operand("moments", Role::second_result, DataType::f32,
                                    {2, sizes.result[0], sizes.result[1]}));
    }
    return all;
}

std::vector<Operand> Convolution::weights() const {
    if (!packs_weights()) {
        return {};
    }
    const Dimensions sizes(*this);
    std::vector<Operand> all = {weight_operand(*this, sizes, "weight", Role::weight),
                                bias_operand(*this, sizes, "bias", Role::bias)};
    if (!quantisation.weight_zero_point) {
        all.push_back(dense_operand("weight_zero_point", Role::other, weight_type(), {sizes.result[1]}));
    }
    return all;
}

std::vector<ShapeRule> Convolution::rules() const {
    const Dimensions sizes(*this);
    const Size channels = kind == transpose ? sizes.weight[0] : sizes.weight[1] * sizes.groups;
    std::vector<ShapeRule> all = {
        {equal(sizes.weight[0] % sizes.groups, 0) * equal(sizes.input[1], channels), "TW_BAD_CHANNELS"}};
    for (const SizedAxis &along : sizes.axes) {
        if (kind != transpose) {
            add_padding_rules(all, along.padding, mode, along.input);
            all.push_back({at_most(along.window(), along.padded_input()), "TW_BAD_WINDOW"});
            continue;
        }
        const Size extent = transposed_output_extent(along);
        all.push_back({at_most(along.input, max_axis_extent), "TW_TOO_LARGE"});
        all.push_back({below(along.output_padding, greater(along.stride, along.dilation)) * below(0, extent),
                       "TW_BAD_PADDING"});
        all.push_back(
            {at_most(along.padding.begin + extent + along.padding.end, max_axis_extent), "TW_TOO_LARGE"});
    }
    all.push_back({at_most(weight_layout(*this).elements, max_flat_elements) *
                       at_most(sizes.output[1], max_axis_extent),
                   "TW_TOO_LARGE"});
    return all;
}

void Convolution::guess(const Guesser &guesser) {
    guess_channels(*this, guesser);
    guesser.guess_extent(0, 1);
    for (size_t i = 0; i < padding.size(); ++i) {
        const int64_t room = room_along(guesser, input[i + 2]);
        const int64_t padded = guess_padding(guesser, padding[i], room);
        guesser.guess(stride[i], guesser.guess(output_padding[i], 0) + 1);
        const int64_t taps = guesser.guess(weight[i + 2], 1 + 2 * room);
        guesser.guess_extent(i + 2, padded + (taps - 1) * guesser.guess(dilation[i], 1));
    }
}

// With a dynamic window, the caller may choose the sides of a task.
std::vector<ShapeField> Convolution::extra_fields() const {
    if (std::ranges::none_of(dynamic, [](const auto &entry) { return is_of_window(entry.first); })) {
        return {};
    }
    return {{{"tile_rows", 0}}, {{"tile_columns", 0}}, {{"tile_channels", 0}}};
}

// Each weight is used once for each position of the output, or for `conv_transpose` of the input. That
// includes the products with padding, but not those with the zeros that a stride would insert.
double Convolution::flops() const {
    const Shape strided = kind == transpose ? input : output_shape(*this);
    const int64_t copies = kind == transpose ? element_count(fusion.upsampling) : 1;
    const int64_t positions = element_count(strided) / strided[1] * copies;
    return 2.0 * static_cast<double>(positions) * static_cast<double>(element_count(weight));
}

}  // namespace tilewright
