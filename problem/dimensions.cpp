#include "problem/dimensions.h"

#include "problem/dynamic.h"

namespace tilewright {
namespace {

// A dynamic extent is checked to be positive before any of this is used.
Size positive(Size extent) {
    return extent.is_known() ? extent : greater(extent, 1);
}

}  // namespace

Dimensions::Dimensions(const Convolution &convolution) {
    const SizeOf size(convolution);
    const bool transposed = convolution.kind == Convolution::transpose;
    output = input = size(convolution.input);
    weight = size(convolution.weight);
    groups = size(convolution.groups);
    if (const size_t linked = convolution.linked_weight_axis();
        is_dynamic(convolution, convolution.weight[linked])) {
        weight[linked] = transposed ? input[1] : ceil_div(input[1], groups);
    }
    output[1] = transposed ? weight[1] * groups : weight[0];
    const size_t count = convolution.padding.size();
    for (size_t i = 0; i < count; ++i) {
        padding.push_back({size(convolution.padding[i].begin), size(convolution.padding[i].end)});
        const SizedAxis axis = {input[i + 2] * convolution.fusion.upsampling_along(i),
                                weight[i + 2],
                                size(convolution.stride[i]),
                                size(convolution.dilation[i]),
                                padding[i],
                                transposed ? size(convolution.output_padding[i]) : Size(0)};
        axes[axes.size() - count + i] = axis;
        output[i + 2] = positive(transposed ? transposed_output_extent(axis) : conv_output_extent(axis));
    }
    if (convolution.has_dynamic_window()) {
        task_sides = {size.extra_field(0), size.extra_field(1), size.extra_field(2)};
    }
    source = convolution.is_input_gradient() ? output : input;
    result = convolution.is_input_gradient() ? input : output;
}

Dimensions::Dimensions(const Pad &pad) {
    const SizeOf size(pad);
    input = size(pad.input);
    for (size_t i = 0; i < input.size(); ++i) {
        padding.push_back({size(pad.padding[i].begin), size(pad.padding[i].end)});
        output.push_back(positive(padding[i].begin + input[i] + padding[i].end));
    }
    source = pad.is_gradient() ? output : input;
    result = pad.is_gradient() ? input : output;
}

}  // namespace tilewright
