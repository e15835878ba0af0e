#include "generators/memory.h"

#include "generators/numerics.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Func;

Point clamped(Point x, const Sizes &shape) {
    const Point extents = extents_of(shape);
    for (size_t axis = 0; axis < x.size(); ++axis) {
        x[axis] = clamp(likely(x[axis]), 0, extents[axis] - 1);
    }
    return x;
}

Point arguments_of(const Func &func) {
    const std::vector<Halide::Var> arguments = func.args();
    return {arguments.begin(), arguments.end()};
}

Point in_memory_order(const Point &x, Layout layout) {
    Point ordered;
    for (const int axis : memory_order(static_cast<int>(x.size()), layout)) {
        ordered.insert(ordered.begin(), x.rbegin()[axis]);
    }
    return ordered;
}

Expr weight_offset(const Point &k, const Convolution &problem) {
    const TensorLayout layout = weight_layout(problem);
    return Halide::unsafe_promise_clamped(layout.offset(std::vector(k.rbegin(), k.rend())), 0,
                                          i32(layout.elements) - 1);
}

}  // namespace

Func tensor_in(const Func &buffer, const Sizes &shape, Layout layout, DataType type) {
    const Point x = variables(shape.size());
    Point element = clamped(x, shape);
    Func tensor("tensor");
    if (layout != Layout::ascend) {
        tensor(x) = buffer(in_memory_order(element, layout));
        return tensor;
    }
    const int block = i32(ascend_channel_block(type));
    const Expr c = std::exchange(element.rbegin()[1], element.rbegin()[1] / block);
    Point place = in_memory_order(element, layout);
    place.insert(place.begin(), c % block);
    tensor(x) = buffer(place);
    return tensor;
}

Func weight_in(const Func &buffer, const Convolution &problem) {
    const Point k = variables(problem.weight.size());
    const Point element = clamped(k, Dimensions(problem).weight);
    Func weight("weight");
    weight(k) = buffer(buffer.dimensions() == 1 ? Point{weight_offset(element, problem)} : element);
    return weight;
}

Func by_channel_in(const Func &buffer, const Convolution &problem) {
    const Point c = variables(1);
    Func values("by_channel");
    values(c) = buffer(clamped(c, {Dimensions(problem).result[1]}));
    return values;
}

Func stored_tensor(const Func &tensor, const Sizes &shape, Layout layout, DataType type) {
    if (layout == Layout::channels_first) {
        return tensor;
    }
    Point x = arguments_of(tensor);
    Point place = in_memory_order(x, layout);
    Func stored("stored");
    if (layout == Layout::channels_last) {
        stored(place) = tensor(x);
        return stored;
    }
    const Halide::Var lane("c0");
    const Expr c = x.rbegin()[1] * i32(ascend_channel_block(type)) + lane;
    x.rbegin()[1] = min(c, i32(shape[1]) - 1);
    place.insert(place.begin(), lane);
    stored(place) = filled_unless(c < i32(shape[1]), tensor(x), 0);
    return stored;
}

Func stored_weight(const Func &weight, const Convolution &problem) {
    if (problem.layout != Layout::ascend) {
        return weight;
    }
    const SumDomain r(extents_of(Dimensions(problem).weight), 1);
    Func stored("stored");
    stored(Halide::Var("x")) = cast(weight.type(), 0);
    stored(weight_offset(r.point, problem)) = weight(r.point);
    return stored;
}

}  // namespace tilewright
