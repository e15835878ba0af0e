// `top_k`, `nonzero` and `suppress`, which choose among elements, and give their indices in i64.
#pragma once

#include "problem/ops/sequential.h"

namespace tilewright {

// The k best along the middle of three axes, from the best, and then their indices. Of equal elements the
// earlier comes first, and NaN is above all numbers.
struct TopK : Sequential {
    int64_t k = 1;
    bool largest = true;

    bool operator==(const TopK &) const = default;

    std::string_view name() const override { return "top_k"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

// The indices of the elements that are not zero, a row for each and in row-major order, and then their count.
// The output has a row for every element, and those that are not needed are zero.
struct NonZero : Sequential {
    bool operator==(const NonZero &) const = default;

    std::string_view name() const override { return "nonzero"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

// Non-maximum suppression. The input is images x boxes x 4. For each image and class, `order` lists the boxes
// from the best, and `candidates` says how many of them to consider. A box is kept unless its intersection
// over union with one that was kept is above `threshold`. The output has a row (image, class, box) for each,
// then rows of zeros, and the second output is their count.
struct Suppress : Sequential {
    int64_t classes = 1;
    int64_t most = 1;      // The most boxes that are kept for one image and class.
    bool centred = false;  // A box is its centre and its sides, and not two corners.

    bool operator==(const Suppress &) const = default;

    std::string_view name() const override { return "suppress"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

}  // namespace tilewright
