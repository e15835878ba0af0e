// Every op in plain loops and f64. It shares no shape, offset or phase arithmetic with the generators, so
// that no fault cancels out.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "harness/check/ops/ops.h"
#include "harness/check/windows.h"

namespace tilewright {

// One element of the result, before it is rounded.
struct Exact {
    double value = 0;
    double sum = 0;         // The value before the activation.
    double magnitude = 0;   // The sum of its products' absolute values.
    double bias = 0;        // This is added last, and counts among the terms.
    int64_t terms = 0;      // Products that are all zero do not count, since they cause no rounding.
    double gain = 1;        // The most that the activation magnifies an error in the sum.
    int own_roundings = 0;  // The activation's error, in f32 epsilons of the value.
    bool meets_padding =
        false;  // A kernel may multiply some of the weights by zeros that are not in the source.
};

class Reference {
public:
    // `output` is 1 for an op's second output.
    Reference(const Problem &problem, const Operands &operands, int output = 0);

    const Convolution *convolution() const { return convolution_ ? &*convolution_ : nullptr; }
    const Shape &shape() const { return shape_; }
    Exact at(std::span<const int64_t> index) const;

    // Any op but a convolution or a pad has this in place of `at`.
    const Estimator &estimator() const { return estimator_; }

    // A recurrent op reads its own earlier results, and has a closer reference once the kernel's are known.
    std::optional<Reference> following(const Tensor &result) const;

    Estimate whole_sum(
        std::span<const int64_t> index) const;  // That of a quantised convolution, with its bias.

    // How far the errors of a convolution's input steps may move one element's sum.
    double input_error(std::span<const int64_t> index) const;

    // What a convolution's fused steps make of one element.
    Estimate after_steps(Estimate before, std::span<const int64_t> index) const;

    int64_t most_products() const { return most_products_; }  // This is the K of the bounds of `math=fast`.
    // What a result would typically be if no tap met padding: the square root of K, for unit-normal data.
    double typical_result() const;
    const WindowNorms &window_norms() const { return window_norms_; }  // Only a convolution has them.

private:
    // Along one axis, a source element and the weight by which it reaches a result element, each as an
    // offset. A link of the last axis stands for `length` consecutive products.
    struct Link {
        int64_t source = 0;
        int64_t weight = 0;
        int64_t length = 1;
    };

    void take(const Convolution &op, const Operands &operands, int output);
    void take(const Pad &op, const Operands &operands, int output);
    template <typename Kind>
    void take(const Kind &op, const Operands &operands, int output);

    void link_convolution(const Convolution &op, const Operands &operands);
    void link_weight_gradient(const Convolution &op, const Operands &operands);
    void add_link(size_t axis, int64_t index, Link link);

    // Visits each run of consecutive products that the links from `axis` on add to one element.
    template <typename Visit>
    void for_each_run(size_t axis, std::span<const int64_t> index, Link from, const Visit &visit) const;
    Exact sum_of_products(std::span<const int64_t> index) const;

    std::optional<Convolution> convolution_;
    std::optional<Recurrent> recurrent_;
    double fill_ = 0;  // A constant pad gives this where it has no source.
    Shape shape_;
    std::vector<std::vector<std::vector<Link>>> links_;  // By axis, then by result index.
    std::vector<float> source_, weight_, bias_;          // A convolution's have their summed channel last.
    Tensor whole_bias_;                                  // A float would round a large one.
    int64_t most_products_ = 0;
    double typical_product_ = 0;
    WindowNorms window_norms_;
    std::vector<Tensor> step_operands_;
    std::shared_ptr<const Operands> operands_;  // The estimator reads these.
    Estimator estimator_;
    std::shared_ptr<const Reference> input_errors_;  // It convolves those errors with the weights.
};

// Gives one of the two moments of a convolution's `result`, for each image and group.
Reference moments_reference(const Moments &moments, const Tensor &result, int which);

// A bias gradient is the weight gradient of one tap, on an input of ones. Its shape has axes of 1 after the
// first.
Reference bias_gradient_reference(const Convolution &problem, const Operands &operands);

}  // namespace tilewright
