#include "harness/check/ops/ops.h"

namespace tilewright {

ReferenceShapes shapes_of(const Pad &op) {
    Shape output = op.input;
    for (size_t axis = 0; axis < output.size(); ++axis) {
        output[axis] += op.padding[axis].begin + op.padding[axis].end;
    }
    return op.is_gradient() ? ReferenceShapes{output, {}, op.input} : ReferenceShapes{op.input, {}, output};
}

void draw(Pad &op, Dice &dice, const DrawLimits &limits) {
    for (int64_t axes = dice.between(1, 5); axes > 0; --axes) {
        op.input.push_back(dice.size(limits.extent));
        op.padding.push_back(dice.between(0, 1) == 0 ? Padding{}
                                                     : Padding{dice.between(-2, 6), dice.between(-2, 6)});
    }
    op.mode = dice.up_to(PadMode::symmetric);
    if (!op.is_gradient() && op.mode == PadMode::constant) {
        op.value = static_cast<float>(dice.between(-30, 30)) / 7;
    }
}

}  // namespace tilewright
