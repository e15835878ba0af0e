// The reference of one kernel gives an element and its bound at a time, which would take hours over a whole
// network. This gives only the values, and adds to all of a group's output channels at once.
#include "harness/check/network_reference.h"
#include "harness/check/tensor.h"
#include "problem/shapes.h"

namespace tilewright {
namespace {

// The source index that a tap brings to an output index, or -1 if it brings none.
int64_t tapped(const Convolution &problem, const ConvAxis &axis, int64_t output, int64_t tap) {
    if (problem.kind != Convolution::transpose) {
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

// The products of the forward op, which its gradients have too. The tensors have their channels last, and the
// filters are taps x inputs x the group's outputs.
class Products {
public:
    explicit Products(const Convolution &problem)
        : output(output_shape(problem)),
          inputs(problem.input[1]),
          group_outputs(output[1] / problem.groups),
          problem_(problem),
          window_(problem.weight.begin() + 2, problem.weight.end()),
          taps_(element_count(window_)),
          group_inputs_(inputs / problem.groups) {}

    // Where an element of the filters lies among the weights.
    int64_t weight_index(int64_t i) const {
        const int64_t member = i % group_outputs;
        const int64_t input = i / group_outputs % inputs;
        const int64_t pair =
            problem_.kind != Convolution::transpose
                ? (input / group_inputs_ * group_outputs + member) * group_inputs_ + input % group_inputs_
                : input * group_outputs + member;
        return pair * taps_ + i / group_outputs / inputs;
    }

    std::vector<double> filters_of(const ExactTensor &weight) const {
        std::vector<double> filters(weight.values.size());
        for (int64_t i = 0; i < std::ssize(filters); ++i) {
            filters[i] = weight.values[weight_index(i)];
        }
        return filters;
    }

    // Gives `visit` the place of an input element, and those of the runs of `group_outputs` filters and
    // outputs that it meets at one tap.
    template <typename Visit>
    void for_each_run(const Visit &visit) const {
        const Shape extents(output.begin() + 2, output.end());
        const int64_t positions = element_count(extents);
        std::vector<int64_t> position(extents.size());
        std::vector<int64_t> tap(window_.size());
        for (int64_t at = 0; at < output[0] * positions; ++at, advance(position, extents)) {
            for (int64_t t = 0; t < taps_; ++t, advance(tap, window_)) {
                int64_t pixel = at / positions;
                for (int i = 0; i < problem_.spatial_rank() && pixel >= 0; ++i) {
                    const ConvAxis axis = problem_.axis(i);
                    const int64_t index = tapped(problem_, axis, position[i], tap[i]);
                    pixel = index < 0 ? -1 : pixel * axis.input + index;
                }
                for (int64_t input = 0; pixel >= 0 && input < inputs; ++input) {
                    visit(pixel * inputs + input, (t * inputs + input) * group_outputs,
                          at * output[1] + input / group_inputs_ * group_outputs);
                }
            }
        }
    }

    Shape output;
    int64_t inputs, group_outputs;

private:
    const Convolution &problem_;
    Shape window_;
    int64_t taps_, group_inputs_;
};

std::vector<double> channels_last(const ExactTensor &tensor) {
    return swapped(tensor.values, tensor.shape[0], tensor.shape[1]);
}

ExactTensor from_channels_last(const Shape &shape, const std::vector<double> &values) {
    return {shape, swapped(values, shape[0], std::ssize(values) / shape[0] / shape[1])};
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

ExactTensor convolve_exactly(const Convolution &problem, const ExactTensor &source, const ExactTensor &weight,
                             const ExactTensor *bias) {
    const Products products(problem);
    const std::vector<double> filters = products.filters_of(weight);
    const std::vector<double> pixels = channels_last(source);
    std::vector<double> sums(element_count(products.output));
    for (size_t i = 0; bias != nullptr && i < sums.size(); ++i) {
        sums[i] = bias->values[i % bias->values.size()];
    }
    products.for_each_run([&](int64_t pixel, int64_t filter, int64_t output) {
        const double value = pixels[pixel];
        for (int64_t i = 0; i < products.group_outputs; ++i) {
            sums[output + i] += value * filters[filter + i];
        }
    });
    return from_channels_last(products.output, sums);
}

ExactTensor exact_input_gradient(const Convolution &problem, const ExactTensor &grad_output,
                                 const ExactTensor &weight) {
    const Products products(problem);
    const std::vector<double> filters = products.filters_of(weight);
    const std::vector<double> gradients = channels_last(grad_output);
    std::vector<double> sums(element_count(problem.input));
    products.for_each_run([&](int64_t pixel, int64_t filter, int64_t output) {
        for (int64_t i = 0; i < products.group_outputs; ++i) {
            sums[pixel] += gradients[output + i] * filters[filter + i];
        }
    });
    return from_channels_last(problem.input, sums);
}

ExactTensor exact_weight_gradient(const Convolution &problem, const ExactTensor &input,
                                  const ExactTensor &grad_output) {
    const Products products(problem);
    const std::vector<double> pixels = channels_last(input);
    const std::vector<double> gradients = channels_last(grad_output);
    std::vector<double> sums(element_count(problem.weight));
    products.for_each_run([&](int64_t pixel, int64_t filter, int64_t output) {
        for (int64_t i = 0; i < products.group_outputs; ++i) {
            sums[filter + i] += pixels[pixel] * gradients[output + i];
        }
    });
    ExactTensor result = {problem.weight, sums};
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
        result.values[products.weight_index(i)] = sums[i];
    }
    return result;
}

}  // namespace tilewright
