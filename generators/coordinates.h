// The coordinates that the definitions are written in. As everywhere in Halide the innermost axis comes
// first, so a tensor that PyTorch indexes as [n, c, y, x] is here a Func of (x, y, c, n), whatever its layout
// in memory.
#pragma once

#include <vector>

#include <Halide.h>

#include "generators/sizes.h"
#include "problem/dimensions.h"

namespace tilewright {

// One expression for each of several axes. Arithmetic applies to each axis apart, which lets one formula
// serve one, two and three dimensions.
struct Point : std::vector<Halide::Expr> {
    using vector::vector;
};
Point operator+(const Point &a, const Point &b);
Point operator-(const Point &a, const Point &b);
Point operator*(const Point &a, const Point &b);

// The variables x, y, z and so on, for this many axes.
Point variables(size_t axes);

// The extents of a shape, which lists its outermost axis first, as a Point.
Point extents_of(const Sizes &shape);

// The arguments of a Func: those of a Point, and then the others.
template <typename... Others>
std::vector<Halide::Expr> at(Point point, const Others &...others) {
    (point.emplace_back(others), ...);
    return point;
}

// A sum over every point below `extents`, the first axis innermost, and then over one more index.
struct SumDomain {
    Halide::RDom domain;
    Point point;
    Halide::RVar index;

    SumDomain(const Point &extents, const Halide::Expr &index_extent);
};

// The numbers of a convolution problem, named as in its text.
struct ConvShape {
    Point input, output;  // The spatial extents of the forward op's tensors.
    Point kernel, stride, dilation;
    Point padding;  // At the beginning of each axis.
    Halide::Expr images;

    // How many channels one group has along the weight's first axis, and along its second. For a `conv` those
    // are the output's and the input's channels; for a `conv_transpose` it is the other way round.
    Halide::Expr group_rows, group_columns;

    explicit ConvShape(const Convolution &problem);
};

}  // namespace tilewright
