// A valid problem's numbers as Sizes, and the shapes that follow from them.
#pragma once

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

using SizedAxis = BasicConvAxis<Size>;

struct Dimensions {
    Sizes input, weight;
    Sizes output;          // Of the forward op.
    Sizes source, result;  // As in shapes.h.
    Size groups = 1;
    std::vector<BasicPadding<Size>> padding;
    std::array<SizedAxis, 3> axes;  // Of a convolution: depth, height and width.

    // The caller's choice of a task's rows, columns and channels; zero leaves it to us.
    std::array<Size, 3> task_sides;

    explicit Dimensions(const Problem &problem);
};

// The number in a slot, or the field of the shape struct that stands for it.
Size size_at(const Problem &problem, Slot slot);

// The least that the field for a slot may hold.
int64_t least_number(const Problem &problem, Slot slot);

}  // namespace tilewright
