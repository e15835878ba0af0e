// A problem whose `?`s stand for formulas of a network's unknowns.
#pragma once

#include <map>

#include "network/unknowns.h"

namespace tilewright::network {

struct SizedProblem {
    Problem problem;
    std::map<Slot, Size> sizes;  // Of the slots that are dynamic.

    // Reads a problem's text, in which a formula in braces may stand for a number.
    static SizedProblem parse(std::string_view text, Unknowns &unknowns);

    Size get(Slot slot) const;
    void set(Slot slot, Size size, const Unknowns &unknowns);
    void set_all(Slot::Key key, const Sizes &values, const Unknowns &unknowns);

    // The problem with these values of the unknowns as its typical ones.
    Problem at(const Shape &unknowns) const;

    // One of the problem's own sizes, as a size of the network.
    Size in_network(Size size) const;
    Sizes output_shape() const;

    // Turns a convolution whose window is one element into a 1-D one on the same tensors. Any other stays as
    // it is.
    void merge_pointwise_axes(const Unknowns &unknowns);

    // The values of its kernel's shape struct.
    Sizes fields() const;
};

}  // namespace tilewright::network
