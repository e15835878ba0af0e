// The pointers that a kernel's C functions take. The header, the wrapper, the loader and the harness all read
// these lists.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"
#include "problem/size.h"

namespace tilewright {

enum class Role {
    source,
    second_source,  // The output's gradient, which a weight gradient reads beside the input.
    weight,
    bias,
    packed,
    indices,
    step,  // It is read by one of the elementwise steps.
    result,
    second_result,  // A bias gradient, a convolution's moments, or a reduction's second output.
};

struct Operand {
    std::string name;  // As in the header.
    Role role = Role::source;
    DataType type = DataType::f32;
    Sizes shape;  // Logical. A step's operand has the rank of the result, and 1 where it does not vary.

    // In elements. A blocked tensor has none, and nor have packed weights, whose layout is the plan's.
    Sizes strides;

    // From its lowest address to its highest. It is zero for packed weights, and for a bias that the problem
    // does not have, whose pointer is NULL.
    Size elements = 0;

    // The order of its axes in memory, unless it is a view with strides of its own.
    Layout layout = Layout::channels_first;

    bool is_written() const { return role >= Role::result; }
    bool is_absent() const { return role != Role::packed && elements.is(0); }

    // The pointer is to the lowest address, so negative strides put the element at index zero this far in.
    Size origin() const;
};

// Those of NAME(), in order, between the shape and the context.
std::vector<Operand> call_operands(const Problem &problem);

// The weight and the bias, which NAME_pack() takes; or none, if the op packs nothing.
std::vector<Operand> pack_operands(const Problem &problem);

}  // namespace tilewright
