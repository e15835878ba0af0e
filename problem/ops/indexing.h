// `take` and `put`, which read and write elements at indices that come from data.
//
// The input is `outer` x A1 x ... x AK x `inner`, and an index is K numbers, which name a place along the
// axes A. The indices are `outer` x N x `inner` x K, or have an extent of 1 in the place of `outer` or
// `inner` if they are the same all along it. That covers ONNX's three gathers and its two scatters.
#pragma once

#include "problem/ops/sequential.h"

namespace tilewright {

struct Indexing : Sequential {
    Shape indices;
    DataType index_type = DataType::i64;

    bool operator==(const Indexing &) const = default;

    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;

protected:
    std::vector<Operand> source_and_indices() const;
    Sizes indexed_shape() const;  // It is `outer` x N x `inner`.
};

//   output(o, n, i) = input(o, indices(o, n, i)..., i)
struct Take : Indexing {
    bool operator==(const Take &) const = default;

    std::string_view name() const override { return "take"; }
    std::vector<Operand> operands() const override;
};

// The output starts as the input. Then, for each n in order,
//
//   output(o, indices(o, n, i)..., i) = combine(itself, updates(o, n, i))
struct Put : Indexing {
    enum Combine { replace, add, mul, max, min } combine = replace;

    bool operator==(const Put &) const = default;

    std::string_view name() const override { return "put"; }
    void visit(Keys &keys) override;
    std::vector<Rule> own_rules() const override;
    std::vector<Operand> operands() const override;
};

}  // namespace tilewright
