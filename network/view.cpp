#include "network/view.h"

#include <ranges>

#include "network/nodes.h"
#include "problem/layout.h"

namespace tilewright::network {

Shape order_of(Layout layout, int64_t rank) {
    if (rank < 3) {
        return natural_order(rank);
    }
    const std::vector<int> order = memory_order(static_cast<int>(rank), layout);
    return {order.begin(), order.end()};
}

View View::dense(int buffer, DataType type, const Sizes &shape, const Shape &order) {
    View view = {buffer, type, shape, Sizes(shape.size())};
    Size stride = 1;
    for (const int64_t axis : std::views::reverse(order)) {
        view.strides[axis] = stride;
        stride = canonical(stride * shape[axis]);
    }
    return view;
}

View View::transposed(const Shape &order) const {
    View view = *this;
    for (int64_t axis = 0; axis < rank(); ++axis) {
        view.shape[axis] = shape[order[axis]];
        view.strides[axis] = strides[order[axis]];
    }
    return view;
}

View View::sliced(int64_t axis, Size start, Size count, int64_t step) const {
    View view = *this;
    view.offset = canonical(offset + start * strides[axis]);
    view.shape[axis] = count;
    view.strides[axis] = canonical(strides[axis] * (count.is(1) ? 1 : step));
    return view;
}

View View::broadcast(const Sizes &to) const {
    View view = {buffer, type, to, Sizes(to.size(), 0), offset};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        view.strides[to.size() - shape.size() + axis] = shape[axis].is(1) ? Size(0) : strides[axis];
    }
    return view;
}

// From the innermost, axes that follow each other in memory are taken as one run, and the run is cut into
// the new axes. A run that ends within a new axis cannot be.
std::optional<View> View::reshaped(const Sizes &to) const {
    std::vector<std::pair<Size, Size>> runs;  // The elements and the stride of each.
    for (int64_t axis = rank() - 1; axis >= 0; --axis) {
        if (shape[axis].is(1)) {
            continue;
        }
        if (!runs.empty() && same(strides[axis], runs.back().first * runs.back().second)) {
            runs.back().first = canonical(runs.back().first * shape[axis]);
        } else {
            runs.emplace_back(shape[axis], strides[axis]);
        }
    }
    View view = {buffer, type, to, Sizes(to.size(), 1), offset};
    size_t run = 0;
    Size taken = 1;
    for (int64_t axis = std::ssize(to) - 1; axis >= 0 && !runs.empty(); --axis) {
        if (!to[axis].is(1) && run + 1 < runs.size() && same(taken, runs[run].first)) {
            ++run;
            taken = 1;
        }
        view.strides[axis] = canonical(runs[run].second * taken);
        taken = canonical(taken * to[axis]);
    }
    // The two shapes have as many elements, so whatever is left fills the outermost run.
    return run + 1 >= runs.size() ? std::optional(view) : std::nullopt;
}

bool View::is_dense(const Shape &order) const {
    View packed = dense(buffer, type, shape, order);
    packed.offset = offset;
    return is_same_as(packed);
}

bool View::is_same_as(const View &other) const {
    return buffer == other.buffer && same(offset, other.offset) && same(shape, other.shape) &&
           std::ranges::all_of(natural_order(rank()), [&](int64_t axis) {
               return shape[axis].is(1) || same(strides[axis], other.strides[axis]);
           });
}

int64_t View::channels_within() const {
    const Shape order = order_of(Layout::channels_last, rank());
    const auto next =
        std::find_if(order.rbegin() + 1, order.rend(), [&](int64_t axis) { return !shape[axis].is(1); });
    if (next == order.rend() || !shape[1].is_known() || !strides[*next].is_known() ||
        !surely(below(shape[1], strides[*next]))) {
        return 0;
    }
    View wider = *this;
    wider.shape[1] = strides[*next];
    return wider.is_dense(order) ? int64_t{wider.shape[1]} : 0;
}

Shape View::order(const Unknowns &unknowns) const {
    Shape order = natural_order(rank());
    Shape places = order;
    std::erase_if(places, [&](int64_t axis) { return shape[axis].is(1) || strides[axis].is(0); });
    Shape moving = places;
    std::ranges::sort(moving, {}, [&](int64_t axis) {
        return std::pair(-std::abs(unknowns.typical(strides[axis])), axis);
    });
    for (size_t i = 0; i < places.size(); ++i) {
        order[places[i]] = moving[i];
    }
    return order;
}

// A stride is a known step times some extents, so it has the same sign at every size.
Size View::first_byte(const Unknowns &unknowns) const {
    Size lowest = offset;
    for (int64_t axis = 0; axis < rank(); ++axis) {
        lowest = unknowns.typical(strides[axis]) < 0 ? lowest + (shape[axis] - 1) * strides[axis] : lowest;
    }
    return canonical(lowest * element_bytes(type));
}

}  // namespace tilewright::network
