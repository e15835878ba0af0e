// The pointers that a kernel's C functions take. The header, the wrapper, the loader and the harness all read
// these lists.
#pragma once

#include <string>
#include <vector>

#include "problem/op.h"
#include "problem/steps.h"

namespace tilewright {

enum class Role {
    source,
    second_source,  // The output's gradient, which a weight gradient reads beside the input.
    weight,
    bias,
    packed,
    indices,
    step,   // It is read by one of the elementwise steps.
    other,  // Any further tensor that it reads.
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

// The op's operands, with the tensors that NAME_pack() takes in the place of the packed weights.
std::vector<Operand> unpacked_operands(const Op &op);

// The ops build their lists from these.

struct TensorLayout;
class SizeOf;

Operand dense_operand(std::string name, Role role, DataType type, const Sizes &shape,
                      Layout layout = Layout::channels_first);
Operand laid_out_operand(std::string name, Role role, DataType type, const Sizes &shape, Layout layout,
                         const TensorLayout &placing);
Operand strided_operand(std::string name, Role role, DataType type, const Sizes &shape, const Sizes &strides);

// The chain works on a tensor of the shape `whole`, and its full operands lie in this layout. They are named
// by `prefix` and a number.
void add_step_operands(std::vector<Operand> &all, std::string_view prefix, const Chain &chain,
                       const Sizes &whole, Layout layout, const SizeOf &size);

}  // namespace tilewright
