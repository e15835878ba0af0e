// What the sequential ops share. They index, select and count, which is cheap but does not suit vectors, so
// they are plain C on one thread; see runtime/sequential.h. Their tensors are dense and row-major, and may be
// empty.
#pragma once

#include "problem/keys.h"

namespace tilewright {

struct Sequential : Op {
    // These are most of what `check` demands, so each of these ops must state them.
    std::vector<Rule> own_rules() const override = 0;

    bool operator==(const Sequential &) const = default;

    void check(int64_t most_elements) const final;
    Sizes output_sizes() const final;
    DataType result_type() const final;
    bool takes_empty_tensors() const final { return true; }

protected:
    // The type must be f32 or an integer's.
    Rule computes() const;
};

}  // namespace tilewright
