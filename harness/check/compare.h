// Compares a kernel's result with the reference, element by element.
#pragma once

#include <string>

#include "harness/check/bounds.h"

namespace tilewright {

struct Comparison {
    int64_t compared = 0;
    int64_t failures = 0;

    // The element whose error is the largest share of its bound.
    double worst_share = 0;
    std::vector<int64_t> worst_index;
    double worst_value = 0;
    double worst_expected = 0;

    // Of the elements that are finite.
    double largest_error = 0;
    double squared_errors = 0;

    void merge(const Comparison &other);
    double rms_error() const;
    void add(const std::vector<int64_t> &index, double value, double expected, double share);
    std::string describe_failure() const;
};

// Has the nine digits that tell any two floats apart, or all the digits of a longer integer.
std::string element_text(double value);

Comparison compare(const Tensor &result, const Reference &reference, DataType type, Tolerance tolerance);

// The reference is far slower than what it checks. So of a large result on unit-normal data, this takes an
// even sample, and every other element that is not finite or not close to another kernel's, the `witness`.
Comparison compare_sample(const Tensor &result, const Reference &reference, const Problem &problem,
                          Tolerance tolerance, const Tensor *witness = nullptr);

// Compares a convolution's moments with those of the result that it stored.
Comparison compare_moments(const Tensor &found, const Moments &moments, const Tensor &result);

// Compares two results of the same operands, say ours and a chip's. Either may be off by the bound.
Comparison compare_results(const Tensor &result, const Tensor &expected, const Reference &reference,
                           DataType type, Tolerance tolerance);

}  // namespace tilewright
