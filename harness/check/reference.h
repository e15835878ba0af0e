// Every op in plain loops and f64. It shares no shape, offset or phase arithmetic with the generators, so
// that no fault cancels out.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/check/tensor.h"

namespace tilewright {

struct ReferenceShapes {
    Shape source, weight, result;  // As `Operands` has them.
};

ReferenceShapes reference_shapes(const Problem &problem);

// One element of the result, before it is rounded.
struct Exact {
    double value = 0;
    double magnitude = 0;  // The sum of its terms' absolute values.
    int64_t terms = 0;
    double gain = 1;        // The most that the activation magnifies an error in the sum.
    int own_roundings = 0;  // The activation's error, in f32 epsilons of the value.
};

class Reference {
public:
    Reference(const Problem &problem, const Operands &operands);

    const Shape &shape() const { return shape_; }
    // What a result would typically be if no tap met padding: the square root of K, for unit-normal data.
    double typical_result() const { return typical_result_; }
    Exact at(std::span<const int64_t> index) const;

private:
    // Along one axis, a source element and the tap by which it reaches a result element: each as an offset.
    struct Link {
        int64_t source = 0;
        int64_t weight = 0;
    };

    void link_convolution(const Operands &operands);
    void link_weight_gradient(const Operands &operands);
    void link_windows(
        const Shape &dense, const Shape &strided,
        const std::function<void(size_t axis, int64_t dense, int64_t strided, int64_t tap)> &link) const;
    void link_pad(const Operands &operands);
    void add_terms(size_t axis, std::span<const int64_t> index, Link from, Exact &sum) const;

    Problem problem_;
    double typical_result_ = 0;
    Shape shape_;
    std::vector<std::vector<std::vector<Link>>> links_;  // By axis, then by result index.
    int64_t run_ = 1;                                    // The channels that one link stands for.
    std::vector<float> source_, weight_, bias_;          // A convolution's have their summed channel last.
};

// A bias gradient is the weight gradient of one tap, on an input of ones. Its shape has axes of 1 after the
// first.
Reference bias_gradient_reference(const Problem &problem, const Operands &operands);

}  // namespace tilewright
