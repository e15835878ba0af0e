// A problem whose `?`s stand for formulas of a network's unknowns.
#pragma once

#include <map>

#include "network/unknowns.h"
#include "problem/operands.h"
#include "problem/problem.h"

namespace tilewright::network {

struct TensorType {
    Sizes shape;
    DataType type = DataType::f32;
};

// Whether a kernel meets a tensor that has turned out to be empty, and that it cannot take.
struct Emptiness {
    Size of_any = 0;
    Size of_result = 0;
};

// As `validate`, but a layer that runs in bands may have larger tensors than a kernel.
void validate_layer(const Op &op);

struct SizedProblem {
    Problem problem;
    std::map<Slot, Size> sizes = {};  // Of the slots that are dynamic.

    // These take the problem's own fields. The last also gives the list its length.
    Size get(const int64_t &number) const;
    void set(int64_t &number, Size size, const Unknowns &unknowns);
    void set(Shape &numbers, const Sizes &values, const Unknowns &unknowns);

    // The problem with these values of the unknowns as its typical ones.
    Problem at(const Shape &unknowns) const;

    // One of the problem's own sizes, as a size of the network.
    Size in_network(Size size) const;
    Sizes shape_of(const Operand &operand) const;

    // What it writes, in the order of the call.
    std::vector<TensorType> results() const;

    Emptiness emptiness(const Unknowns &unknowns) const;
    bool depends_on_found(const Unknowns &unknowns) const;

    // Turns a convolution whose window is one element into a 1-D one on the same tensors. Any other stays as
    // it is.
    void merge_pointwise_axes(const Unknowns &unknowns);

    // The values of its kernel's shape struct.
    Sizes fields() const;
};

}  // namespace tilewright::network
