// The reference of one kernel gives an element and its bound at a time, which would take hours over a whole
// network. This gives only the values, and adds to all of a group's output channels at once.
#include "harness/check/network_reference.h"
#include "harness/check/tensor.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

// The source index that a tap brings to an output index, or -1 if it brings none.
int64_t tapped(const Problem &problem, const ConvAxis &axis, int64_t output, int64_t tap) {
    if (problem.op == Op::conv) {
        return padded_source(output * axis.stride + tap * axis.dilation - axis.padding.begin, axis.input,
                             problem.mode);
    }
    const int64_t spread = output + axis.padding.begin - tap * axis.dilation;
    return spread >= 0 && spread % axis.stride == 0 && spread / axis.stride < axis.input
               ? spread / axis.stride
               : -1;
}

// Swaps the last two axes of a tensor of `outer` x `rows` x `columns`.
std::vector<double> swapped(const std::vector<double> &values, int64_t outer, int64_t rows) {
    const int64_t columns = std::ssize(values) / outer / rows;
    std::vector<double> result(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
        result[i / (rows * columns) * rows * columns + i % columns * rows + i / columns % rows] = values[i];
    }
    return result;
}

}  // namespace

int64_t padded_source(int64_t position, int64_t extent, PadMode mode) {
    if (position >= 0 && position < extent) {
        return position;
    }
    switch (mode) {
    case PadMode::reflect: return position < 0 ? -position : 2 * extent - 2 - position;
    case PadMode::symmetric: return position < 0 ? -position - 1 : 2 * extent - 1 - position;
    case PadMode::replicate: return position < 0 ? 0 : extent - 1;
    case PadMode::circular: return (position + extent) % extent;
    default: return -1;
    }
}

ExactTensor convolve_exactly(const Problem &problem, const ExactTensor &source, const ExactTensor &weight,
                             const ExactTensor *bias) {
    const Shape shape = output_shape(problem);
    const Shape extents(shape.begin() + 2, shape.end());
    const Shape window(weight.shape.begin() + 2, weight.shape.end());
    const int64_t taps = element_count(window);
    const int64_t inputs = source.shape[1];
    const int64_t outputs = shape[1];
    const int64_t group_inputs = inputs / problem.groups;
    const int64_t group_outputs = outputs / problem.groups;

    // The weights become taps x inputs x the group's outputs, and the tensors have their channels last.
    std::vector<double> filters(weight.values.size());
    for (int64_t i = 0; i < std::ssize(filters); ++i) {
        const int64_t output = i % group_outputs;
        const int64_t input = i / group_outputs % inputs;
        const int64_t pair =
            problem.op == Op::conv
                ? (input / group_inputs * group_outputs + output) * group_inputs + input % group_inputs
                : input * group_outputs + output;
        filters[i] = weight.values[pair * taps + i / group_outputs / inputs];
    }
    const std::vector<double> pixels = swapped(source.values, shape[0], inputs);
    std::vector<double> sums(element_count(shape));

    const int64_t positions = element_count(extents);
    std::vector<int64_t> position(extents.size());
    std::vector<int64_t> tap(window.size());
    for (int64_t at = 0; at < shape[0] * positions; ++at, advance(position, extents)) {
        double *sum = &sums[at * outputs];
        if (bias != nullptr) {
            std::ranges::copy(bias->values, sum);
        }
        for (int64_t t = 0; t < taps; ++t, advance(tap, window)) {
            int64_t pixel = at / positions;
            for (int axis = 0; axis < problem.spatial_rank() && pixel >= 0; ++axis) {
                const int64_t index = tapped(problem, problem.axis(axis), position[axis], tap[axis]);
                pixel = index < 0 ? -1 : pixel * source.shape[axis + 2] + index;
            }
            for (int64_t input = 0; pixel >= 0 && input < inputs; ++input) {
                const double value = pixels[pixel * inputs + input];
                const double *filter = &filters[(t * inputs + input) * group_outputs];
                double *group = sum + input / group_inputs * group_outputs;
                for (int64_t output = 0; output < group_outputs; ++output) {
                    group[output] += value * filter[output];
                }
            }
        }
    }
    return {shape, swapped(sums, shape[0], positions)};
}

}  // namespace tilewright
