// Where the elements of a tensor lie in a buffer.
#pragma once

#include <optional>

#include "network/unknowns.h"

namespace tilewright::network {

struct View {
    int buffer = 0;
    DataType type = DataType::f32;
    Sizes shape;
    Sizes strides;    // In elements, as is the next.
    Size offset = 0;  // Of the element at index zero.

    // `order` lists the axes from the outermost in memory.
    static View dense(int buffer, DataType type, const Sizes &shape, const Shape &order);

    int64_t rank() const { return std::ssize(shape); }

    View transposed(const Shape &order) const;
    View sliced(int64_t axis, Size start, Size count, int64_t step = 1) const;
    View broadcast(const Sizes &to) const;
    std::optional<View> reshaped(const Sizes &to) const;  // Empty if the elements would have to move.

    // Axes of 1 have no say in these two.
    bool is_dense(const Shape &order) const;
    bool is_same_as(const View &other) const;

    // If it is a run of the channels of a wider tensor, which is dense with its channels last, how many
    // channels that one has; and otherwise zero.
    int64_t channels_within() const;

    // The order in which its axes lie. One that does not move through memory keeps its place.
    Shape order(const Unknowns &unknowns) const;

    // Returns the offset of the element with the lowest address, which is what kernels are given.
    Size first_byte(const Unknowns &unknowns) const;
};

Shape order_of(Layout layout, int64_t rank);

}  // namespace tilewright::network
