#pragma once

#include <cstdint>
#include <vector>

#include "harness/check/estimate.h"
#include "problem/problem.h"

namespace tilewright {

// Values in logical, row-major order. A float holds any of them exactly, but for a large integer.
struct Tensor {
    Shape shape;
    std::vector<float> values;
    std::vector<int64_t> wholes = {};  // A tensor of integers that was loaded from memory has these too.

    Estimate at(int64_t flat) const {
        return wholes.empty() ? Estimate{values[flat]} : Estimate::exactly(wholes[flat]);
    }
};

// What a kernel reads. `weight` and `bias` are empty where the problem has none. A weight gradient
// convolves its input with the output's gradient, so that is its `weight`.
struct Operands {
    Tensor source, weight, bias;
    std::vector<Tensor> others = {};  // Any other tensors, in the order of the call.

    // What the kernel gave, if that is known. A recurrent op reads its own earlier results.
    Tensor result = {};

    Tensor weight_zero_point = {};  // It is empty unless packing takes it.
};

enum class Fill {
    small_integers,  // From -3 to 3, so that every sum is exact in f32.
    unit_normal,
};

Tensor random_tensor(const Shape &shape, DataType type, Fill fill, uint64_t seed);
Operands random_operands(const Problem &problem, Fill fill, uint64_t seed);

// Changes the source, any integer weights and the other operands to what the kernel can be given: each value
// is one of its tensor's type, elements that strides put in one place are equal, and indices are in range.
void make_storable(const Problem &problem, Operands &operands);

// NumPy's broadcasting: the index may have more axes than the tensor, and any position along an axis of 1.
int64_t flat_index(const Shape &shape, std::span<const int64_t> index);

// The logical index of element `flat`, and the step to the next one.
std::vector<int64_t> unflatten(int64_t flat, const Shape &shape);
void advance(std::vector<int64_t> &index, const Shape &shape);

}  // namespace tilewright
