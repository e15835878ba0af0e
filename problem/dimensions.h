// A valid convolution's or pad's numbers as Sizes, and the shapes that follow from them.
#pragma once

#include "problem/ops/convolution.h"
#include "problem/ops/pad.h"

namespace tilewright {

using SizedAxis = BasicConvAxis<Size>;

struct Dimensions {
    Sizes input, weight;
    Sizes output;          // The output of the forward op.
    Sizes source, result;  // The tensor that the kernel reads, and the one that it writes.
    Size groups = 1;
    std::vector<BasicPadding<Size>> padding;
    std::array<SizedAxis, 3> axes;  // A convolution's depth, height and width, after any upsampling.

    // The rows, columns and channels of a task, as the caller gives them at run time. Zero leaves the choice
    // to us.
    std::array<Size, 3> task_sides;

    explicit Dimensions(const Convolution &convolution);
    explicit Dimensions(const Pad &pad);
};

}  // namespace tilewright
