#include "problem/operands.h"

#include <algorithm>

#include <fmt/format.h>

#include "problem/dynamic.h"
#include "problem/layout.h"

namespace tilewright {

Size Operand::origin() const {
    Size offset = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis].least() < 0) {
            offset = offset + (shape[axis] - 1) * greater(0 - strides[axis], 0);
        }
    }
    return offset;
}

std::vector<Operand> unpacked_operands(const Op &op) {
    std::vector<Operand> all = op.operands();
    if (const auto packed = std::ranges::find(all, Role::packed, &Operand::role); packed != all.end()) {
        const std::vector<Operand> weights = op.weights();
        all.insert(all.erase(packed), weights.begin(), weights.end());
    }
    return all;
}

Operand dense_operand(std::string name, Role role, DataType type, const Sizes &shape, Layout layout) {
    return laid_out_operand(std::move(name), role, type, shape, layout, tensor_layout(shape, layout, type));
}

Operand laid_out_operand(std::string name, Role role, DataType type, const Sizes &shape, Layout layout,
                         const TensorLayout &placing) {
    Sizes strides;
    if (std::ranges::all_of(placing.axes, [](const AxisLayout &axis) { return axis.block == 1; })) {
        std::ranges::transform(placing.axes, std::back_inserter(strides), &AxisLayout::stride);
    }
    return {std::move(name), role, type, shape, strides, placing.elements, layout};
}

Operand strided_operand(std::string name, Role role, DataType type, const Sizes &shape,
                        const Sizes &strides) {
    constexpr int64_t past_any_limit = int64_t{1} << 56;  // Low enough that the sum cannot overflow.
    Size span = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        span = span + lesser((shape[axis] - 1) * greater(strides[axis], 0 - strides[axis]), past_any_limit);
    }
    return {std::move(name), role, type, shape, strides, span};
}

void add_step_operands(std::vector<Operand> &all, std::string_view prefix, const Chain &chain,
                       const Sizes &whole, Layout layout, const SizeOf &size) {
    for (size_t i = 0; i < chain.operands.size(); ++i) {
        const auto &[kind, type, strides] = chain.operands[i];
        const std::string name = fmt::format("{}_{}", prefix, i + 1);
        Sizes shape = whole;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            const bool varies = kind == StepOperand::scalar    ? false
                                : kind == StepOperand::channel ? axis == 1
                                : kind == StepOperand::image_channel
                                    ? axis <= 1
                                    : kind == StepOperand::full || !size(strides[axis]).is(0);
            shape[axis] = varies ? shape[axis] : Size(1);
        }
        all.push_back(kind == StepOperand::strided
                          ? strided_operand(name, Role::step, type, shape, size(strides))
                          : dense_operand(name, Role::step, type, shape,
                                          kind == StepOperand::full ? layout : Layout::channels_first));
    }
}

}  // namespace tilewright
