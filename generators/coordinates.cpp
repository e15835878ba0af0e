#include "generators/coordinates.h"

#include <algorithm>
#include <functional>

namespace tilewright {
namespace {

template <typename Operation>
Point on_each_axis(Point a, const Point &b, Operation operation) {
    std::ranges::transform(a, b, a.begin(), operation);
    return a;
}

}  // namespace

Point operator+(const Point &a, const Point &b) {
    return on_each_axis(a, b, std::plus<>());
}

Point operator-(const Point &a, const Point &b) {
    return on_each_axis(a, b, std::minus<>());
}

Point operator*(const Point &a, const Point &b) {
    return on_each_axis(a, b, std::multiplies<>());
}

Point variables(size_t axes) {
    Point point = {Halide::Var("x"), Halide::Var("y"), Halide::Var("z"), Halide::Var("u"), Halide::Var("v")};
    point.resize(axes);
    return point;
}

Point extents_of(const Sizes &shape) {
    Point extents;
    for (const Size extent : shape) {
        extents.insert(extents.begin(), i32(extent));
    }
    return extents;
}

SumDomain::SumDomain(const Point &extents, const Halide::Expr &index_extent) {
    Halide::Region region;
    for (const Halide::Expr &extent : at(extents, index_extent)) {
        region.emplace_back(0, extent);
    }
    domain = Halide::RDom(region, "r");
    for (int axis = 0; axis < std::ssize(extents); ++axis) {
        point.emplace_back(domain[axis]);
    }
    index = domain[domain.dimensions() - 1];
}

ConvShape::ConvShape(const Convolution &problem) {
    const Dimensions sizes(problem);
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        const SizedAxis &axis = sizes.axes.rbegin()[i];
        input.push_back(i32(axis.input));
        kernel.push_back(i32(axis.kernel));
        stride.push_back(i32(axis.stride));
        dilation.push_back(i32(axis.dilation));
        padding.push_back(i32(axis.padding.begin));
    }
    output = extents_of({sizes.output.begin() + 2, sizes.output.end()});
    images = i32(sizes.input[0]);
    group_rows = i32(ceil_div(sizes.weight[0], sizes.groups));
    group_columns = i32(sizes.weight[1]);
}

}  // namespace tilewright
