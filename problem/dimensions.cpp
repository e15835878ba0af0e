#include "problem/dimensions.h"

#include <algorithm>

#include "problem/dynamic.h"
#include "problem/shapes.h"
#include "problem/streaming_sizes.h"
#include "problem/validate.h"

namespace tilewright {

Size size_at(const Problem &problem, Slot slot) {
    if (problem.dynamic.contains(slot)) {
        const std::vector<ShapeField> fields = shape_fields(problem);
        if (const auto field = std::ranges::find(fields, slot, &ShapeField::slot); field != fields.end()) {
            return Size::given(field - fields.begin(), least_number(problem, slot));
        }
    }
    return number_at(problem, slot);
}

int64_t least_number(const Problem &problem, Slot slot) {
    if (slot.key >= Slot::input_strides) {
        return least_streaming_number(problem, slot);
    }
    return slot.key == Slot::padding && problem.is_pad()                   ? -max_axis_extent
           : slot.key == Slot::padding || slot.key == Slot::output_padding ? 0
                                                                           : 1;
}

Dimensions::Dimensions(const Problem &problem) {
    std::map<Slot, Size> given;
    const std::vector<ShapeField> fields = shape_fields(problem);
    for (int64_t i = 0, side = 0; i < std::ssize(fields); ++i) {
        const std::optional<Slot> &slot = fields[i].slot;
        (slot ? given[*slot] : task_sides[side++]) = Size::given(i, slot ? least_number(problem, *slot) : 0);
    }
    const auto at = [&](Slot::Key key, size_t index) {
        const Slot slot = {key, static_cast<int>(index)};
        return given.contains(slot) ? given.at(slot) : Size(number_at(problem, slot));
    };
    for (size_t i = 0; i < problem.input.size(); ++i) {
        input.push_back(at(Slot::input, i));
    }
    for (size_t i = 0; i < problem.padding.size(); ++i) {
        padding.push_back({at(Slot::padding, 2 * i), at(Slot::padding, 2 * i + 1)});
    }

    // A dynamic extent is checked to be positive before any of this is used.
    const auto positive = [](Size extent) { return extent.is_known() ? extent : greater(extent, 1); };
    output = input;
    if (problem.is_streaming()) {
        output = streaming_output_shape(problem, input);
    } else if (problem.is_pad()) {
        for (size_t i = 0; i < input.size(); ++i) {
            output[i] = positive(padding[i].begin + input[i] + padding[i].end);
        }
    } else {
        const bool transposed = problem.op == Op::conv_transpose;
        groups = at(Slot::groups, 0);
        for (size_t i = 0; i < input.size(); ++i) {
            weight.push_back(at(Slot::weight, i));
        }
        if (const int linked = transposed ? 0 : 1; problem.dynamic.contains({Slot::weight, linked})) {
            weight[linked] = transposed ? input[1] : ceil_div(input[1], groups);
        }
        output[1] = transposed ? weight[1] * groups : weight[0];
        for (size_t i = 0; i < padding.size(); ++i) {
            const SizedAxis axis = {input[i + 2] * problem.fusion().upsampling_along(i),
                                    weight[i + 2],
                                    at(Slot::stride, i),
                                    at(Slot::dilation, i),
                                    padding[i],
                                    at(Slot::output_padding, i)};
            axes[axes.size() - padding.size() + i] = axis;
            output[i + 2] = positive(transposed ? transposed_output_extent(axis) : conv_output_extent(axis));
        }
    }
    source = problem.is_input_gradient() ? output : input;
    result = problem.is_input_gradient() ? input : output;
}

}  // namespace tilewright
