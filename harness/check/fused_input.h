// What a convolution's `input_steps` and `upsample` make of its input.
#pragma once

#include "harness/check/tensor.h"

namespace tilewright {

struct FusedInput {
    Convolution problem;  // It has neither of the two keys, and the larger input.
    Operands operands;    // Their source is the nearest value of the problem's type to each exact element.
    Tensor errors;        // How far from that a kernel's own element may lie. Infinity allows any value.

    FusedInput(const Convolution &fused, const Operands &given);
};

}  // namespace tilewright
