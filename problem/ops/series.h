// `range`, `cumsum` and `random`, whose elements follow from their places.
#pragma once

#include "problem/ops/sequential.h"

namespace tilewright {

// The input is two numbers, a start and a step.
//
//   output(i) = start + (first + i) * step
struct Range : Sequential {
    int64_t count = 1;
    int64_t first = 0;

    bool operator==(const Range &) const = default;

    std::string_view name() const override { return "range"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

// Running sums along the middle of three axes.
struct CumSum : Sequential {
    bool exclusive = false;  // A sum leaves out its own element.
    bool reverse = false;

    bool operator==(const CumSum &) const = default;

    std::string_view name() const override { return "cumsum"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

// The input is one i64, the seed. The output is f32 and uniform in [0, 1), and each element depends only on
// the seed, the stream and its index.
struct Random : Sequential {
    int64_t count = 1;
    int64_t stream = 0;

    bool operator==(const Random &) const = default;

    std::string_view name() const override { return "random"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

}  // namespace tilewright
